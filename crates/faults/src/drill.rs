//! One plane and its fleet: injecting each fault, and watching what the plane does meanwhile.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use fleetward::Settings;
use fleetward_testkit::{Backend, Condition};
use rustix::process::Signal;
use tokio::time::sleep;
use xtask::services::Service;

use crate::checker::{self, Promise};
use crate::fault::Fault;
use crate::fleet::Fleet;
use crate::plane::{EMBEDDED, GATEWAY, Plane};
use crate::probes::{self, Canaries, Doomed, Listeners};
use crate::remediator::{Mood, Remediator};
use crate::report::{Figure, Report};
use crate::stack::PARTITIONS;

pub struct Drill {
    pub fleet: Fleet,
    pub plane: Plane,
    pub remediator: Remediator,
    pub report: Report,
    canaries: Canaries,
    listeners: Option<Listeners>,
}

impl Drill {
    pub async fn begin(backend: Backend, folder: &Path, config: &str) -> Result<Self> {
        let remediator = Remediator::start().await?;
        let plane = Plane::start(backend, folder, config, remediator.address).await?;
        let partitions = if backend == Backend::Cluster { PARTITIONS } else { 1 };
        let canaries = Canaries::place(&plane, partitions).await?;
        canaries.all_pass().await?;
        let fleet = Fleet::new(plane.balancer.for_agents.address, &plane.admin).await?;
        let report = Report::new(backend.to_string());
        Ok(Self { fleet, plane, remediator, report, canaries, listeners: None })
    }

    pub async fn conclude(mut self) -> Result<Report> {
        self.fleet.stop().await?;
        self.recover().await?;
        checker::check(&mut self).await?;
        Ok(self.report)
    }

    pub async fn recover(&mut self) -> Result<()> {
        self.plane.all_are_running()?;
        self.plane.gateways_are_ready().await?;
        self.canaries.all_pass().await.map(drop)
    }

    /// Returns once the fault is over and the plane has recovered.
    pub async fn inject(
        &mut self,
        fault: Fault,
        lasting: Duration,
        random: &mut Rng,
    ) -> Result<()> {
        let which = random.usize(..2);
        let one = |plane: &Plane, role| {
            let replicas = plane.with_role(role);
            replicas[which % replicas.len()]
        };
        match fault {
            Fault::Kill(EMBEDDED) => {
                sleep(lasting).await;
                self.plane.kill(0);
                self.plane.launch(0).await?;
            }
            Fault::Kill(role) => {
                let replica = one(&self.plane, role);
                self.plane.is_at_work(replica).await?;
                self.plane.kill(replica);
                self.await_takeover(fault).await?;
                self.plane.launch(replica).await?;
            }
            Fault::Freeze(role) => {
                let replica = one(&self.plane, role);
                self.plane.is_at_work(replica).await?;
                self.plane.replicas[replica].process()?.signal(Signal::STOP)?;
                if role == GATEWAY {
                    // Its agents have to find out for themselves.
                    sleep(Settings::default().heartbeat_timeout).await;
                } else {
                    self.await_takeover(fault).await?;
                }
                sleep(lasting).await;
                self.plane.replicas[replica].process()?.signal(Signal::CONT)?;
            }
            Fault::Crash(service) => {
                let doomed = self.doom().await?;
                self.plane.stack()?.crash(service).await?;
                self.sit_out(fault, doomed, lasting).await?;
                self.plane.stack()?.restart(service).await?;
            }
            Fault::FlushRedis => {
                self.plane.stack()?.flush_redis().await?;
                sleep(lasting).await;
            }
            Fault::Link(service, condition) => {
                let doomed = self.doom().await?;
                self.plane.stack()?.set_links(service, None, condition);
                self.sit_out(fault, doomed, lasting).await?;
                self.plane.stack()?.set_links(service, None, Condition::Clear);
            }
            Fault::OwnLink(role, service, condition) => {
                let replica = Some(one(&self.plane, role));
                self.plane.stack()?.set_links(service, replica, condition);
                sleep(lasting * 2).await;
                self.plane.stack()?.set_links(service, replica, Condition::Clear);
            }
            Fault::AgentsLink(condition) => {
                self.plane.balancer.for_agents.set(condition);
                sleep(lasting).await;
                self.plane.balancer.for_agents.set(Condition::Clear);
            }
            Fault::Roll => self.roll().await?,
            Fault::Remediator(mood) => {
                self.remediator.desk.lock().mood = mood;
                sleep(lasting * 2).await;
                self.remediator.desk.lock().mood = Mood::Works;
            }
            Fault::FullDisk => {
                let doomed = self.doom().await?;
                self.limit_file_size(Some(0))?;
                self.sit_out(fault, doomed, lasting).await?;
                self.limit_file_size(None)?;
            }
        }
        let over = Instant::now();
        self.recover().await?;
        self.report.measure(fault, Figure::Recovery, over.elapsed());
        Ok(())
    }

    async fn await_takeover(&mut self, fault: Fault) -> Result<()> {
        let took = self.canaries.all_pass().await?;
        self.report.measure(fault, Figure::Takeover, took);
        Ok(())
    }

    async fn doom(&mut self) -> Result<Doomed> {
        let listeners =
            self.listeners.take().map_or_else(|| Listeners::connect(&self.fleet), Ok)?;
        self.listeners.insert(listeners).start_runs().await
    }

    /// With a store down, a kill must reach everybody, and reads and model calls must go on.
    async fn sit_out(&mut self, fault: Fault, doomed: Doomed, lasting: Duration) -> Result<()> {
        let started = Instant::now();
        match doomed.kill(&self.plane.admin).await {
            Ok(took) => self.report.measure(fault, Figure::Kill, took),
            Err(why) => self.report.breach(Promise::Kills, format!("{fault}: {why:#}")),
        }
        // A gateway needs only Postgres to start.
        if let Fault::Crash(service) | Fault::Link(service, Condition::Cut) = fault
            && service != Service::Postgres
        {
            let gateway = self.plane.with_role(GATEWAY)[0];
            self.plane.kill(gateway);
            self.plane.launch(gateway).await?;
        }
        loop {
            match probes::newcomers_go_on(&self.fleet).await {
                Ok(all) => {
                    all.into_iter().for_each(|it| self.report.measure(fault, Figure::Read, it))
                }
                Err(why) => self.report.breach(Promise::Reads, format!("{fault}: {why:#}")),
            }
            if started.elapsed() >= lasting {
                return Ok(());
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn roll(&mut self) -> Result<()> {
        self.fleet.is_well().await?;
        let started = Instant::now();
        for replica in 0..self.plane.replicas.len() {
            self.plane.terminate(replica).await?;
            self.plane.launch(replica).await?;
        }
        let told = self.fleet.told.lock();
        for (_, trouble) in told.troubles.iter().filter(|(began, _)| *began >= started) {
            self.report.breach(Promise::Roll, trouble.clone());
        }
        Ok(())
    }

    #[cfg(target_os = "linux")]
    fn limit_file_size(&mut self, bytes: Option<u64>) -> Result<()> {
        use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
        let ours = getrlimit(Resource::Fsize);
        let limit = Rlimit { current: bytes.or(ours.current), ..ours };
        prlimit(Some(self.plane.replicas[0].process()?.pid()), Resource::Fsize, limit)?;
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn limit_file_size(&mut self, _bytes: Option<u64>) -> Result<()> {
        anyhow::bail!("only Linux can limit the files of a running process")
    }
}
