//! The kinds of fault, and the order in which they come.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use fleetward_testkit::{Backend, Condition};
use xtask::services::Service::{self, Kafka, Postgres, Redis};

use crate::plane::{EMBEDDED, ROLES};
use crate::remediator::Mood;

const SLOW: Condition = Condition::Slow(Duration::from_millis(100));

#[derive(Clone, Copy)]
pub enum Fault {
    /// SIGKILL for a replica of this role.
    Kill(&'static str),
    /// SIGSTOP until the other replica has its work, then SIGCONT.
    Freeze(&'static str),
    Crash(Service),
    FlushRedis,
    /// Between a service and every replica.
    Link(Service, Condition),
    /// Between a service and one replica of this role.
    OwnLink(&'static str, Service, Condition),
    /// Between the agents and the load balancer.
    AgentsLink(Condition),
    /// SIGTERM and a new start for each replica in turn.
    Roll,
    Remediator(Mood),
    FullDisk,
}

impl Fault {
    /// Those of the short run.
    pub fn few(backend: Backend, random: &mut Rng) -> Vec<Self> {
        let mut faults = match backend {
            Backend::Embedded => Self::deck(backend, random),
            Backend::Cluster => vec![
                Self::Kill("detector"),
                Self::Freeze("gate"),
                Self::Link(Kafka, Condition::Cut),
                Self::Crash(Redis),
                Self::Link(Redis, Condition::Hung),
                Self::Crash(Postgres),
                Self::Roll,
                Self::Remediator(Mood::Fails),
            ],
        };
        random.shuffle(&mut faults);
        faults
    }

    /// Shuffled decks, so that every kind comes before any comes again.
    pub fn deal(backend: Backend, count: usize, only: Option<&str>, random: &mut Rng) -> Vec<Self> {
        let count = if backend == Backend::Embedded { count / 5 } else { count };
        let decks = std::iter::repeat_with(|| {
            let mut deck = Self::deck(backend, random);
            deck.retain(|fault| only.is_none_or(|text| fault.to_string().contains(text)));
            random.shuffle(&mut deck);
            deck
        });
        decks.take(count).flatten().take(count).collect()
    }

    fn deck(backend: Backend, random: &mut Rng) -> Vec<Self> {
        if backend == Backend::Embedded {
            let full_disk = cfg!(target_os = "linux").then_some(Self::FullDisk);
            return [Self::Kill(EMBEDDED)].into_iter().chain(full_disk).collect();
        }
        let mut deck = vec![Self::FlushRedis, Self::Roll];
        deck.extend([Mood::Fails, Mood::Hangs].map(Self::Remediator));
        deck.extend([Kafka, Redis, Postgres].map(Self::Crash));
        for role in ROLES {
            let service = if random.bool() { Redis } else { Postgres };
            let condition = if random.bool() { Condition::Cut } else { Condition::Hung };
            deck.extend([Self::Kill(role), Self::Freeze(role)]);
            deck.push(Self::OwnLink(role, service, condition));
        }
        for condition in [Condition::Cut, Condition::Hung, SLOW] {
            deck.extend([Kafka, Redis, Postgres].map(|service| Self::Link(service, condition)));
            deck.push(Self::AgentsLink(condition));
        }
        deck
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is = |condition: &Condition| match condition {
            Condition::Clear => "clear",
            Condition::Slow(_) => "slow",
            Condition::Cut | Condition::Refused => "cut",
            Condition::Hung => "hung",
        };
        match self {
            Self::Kill(role) => write!(f, "a {role} is killed"),
            Self::Freeze(role) => write!(f, "a {role} is frozen"),
            Self::Crash(service) => write!(f, "{service:?} crashes"),
            Self::FlushRedis => f.write_str("Redis is flushed"),
            Self::Link(service, how) => write!(f, "all links to {service:?} are {}", is(how)),
            Self::OwnLink(role, service, _) => write!(f, "a {role} loses {service:?}"),
            Self::AgentsLink(how) => write!(f, "the agents' link is {}", is(how)),
            Self::Roll => f.write_str("all replicas are rolled"),
            Self::Remediator(Mood::Hangs) => f.write_str("the remediator hangs"),
            Self::Remediator(_) => f.write_str("the remediator fails"),
            Self::FullDisk => f.write_str("the disk is full"),
        }
    }
}
