//! A request that costs money, from its check to its settlement.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use fleetward_core::{Refusal, digest};
use fleetward_proto::{Code, Event, EventKind, Lineage, Timestamp};
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};

use super::attempt::{Attempt, Progress, Rest};
use super::client::Client;
use super::draft::{Draft, Guidance};
use super::endpoint::Kind;
use super::envelope::set;
use super::guard::Guard;
use super::halt::Halt;
use super::others::{Others, own_id};
use super::sieve::Sieve;
use super::thread::{News, Thread};
use super::{Later, Proxy, Route, history, relay};

pub struct Exchange<'a> {
    pub(super) route: &'a Route,
    pub(super) client: &'a mut Client,
    pub(super) guard: Arc<Guard>,
    pub(super) draft: Draft,
    thread: Thread,
    news: News,
    /// Ready once the request's results are on record and the gate has acted on them.
    pub(super) heard: Later<()>,
    others: Later<Others>,
    /// Of the first check.
    id: String,
}

impl<'a> Exchange<'a> {
    pub async fn begin(
        proxy: &Arc<Proxy>,
        route: &'a Route,
        body: Bytes,
        client: &'a mut Client,
    ) -> Result<Self, Halt> {
        let (Route { endpoint, envelope, .. }, arrived) = (route, Timestamp::now());
        let (draft, ask) = Draft::read(&body, endpoint)?;
        let (thread, mut news) =
            Thread::follow(&proxy.gateway, &envelope.sender, endpoint.dialect, ask).await?;
        let sender = Event {
            run: thread.run.clone(),
            // There is nothing to look up about a run that begins here.
            lineage: thread.is_new.then(Lineage::default),
            ..envelope.sender.clone()
        };
        let guard = Guard::new(proxy, &envelope.caller, sender, &client.gone).await?;
        set(&mut client.headers, "x-fleetward-run", &thread.run);
        refuse_if_unguarded(&guard, &draft)?;
        proxy.after_settlements(&thread.run).await;

        let id = own_id(&[&uuid::Uuid::new_v4().to_string()]);
        let results = std::mem::take(&mut news.results);
        // Only the proxy speaks of a run that it has named.
        let others = match thread.is_named {
            true => proxy.start(Others::read(Arc::clone(&guard), &results, arrived)),
            false => at_once(),
        };
        let heard = hear(&guard, &others, results);
        Ok(Self { route, client, guard, draft, thread, news, heard, others, id })
    }

    pub async fn run(mut self) {
        if let Err(halt) = self.answer().await {
            // First, so that a client that tries again at once finds its place.
            self.thread.close(self.guard.gateway(), None).await;
            self.client.refuse(&halt).await;
        }
    }

    async fn answer(&mut self) -> Result<(), Halt> {
        let config = self.guard.gateway().config_in_force();
        let (mut attempt, mut rest) = self.attempt(self.model_call(self.id.clone()), true).await?;
        let mut cost = attempt.cost(&config);
        let mut is_settled = false;
        if matches!(rest, Rest::Whole(..)) && attempt.is_poor(&config) {
            self.settle(&attempt, None).await;
            is_settled = true;
            // If the original model is refused or fails, a poor answer is better than none.
            match Box::pin(self.redo()).await {
                Some(better) => {
                    (attempt, rest, is_settled) = (better.0, better.1, false);
                    cost = cost.zip(attempt.cost(&config)).map(|(first, second)| first + second);
                }
                None => self.guard.may_go_on()?,
            }
        }
        if let Some(micros) = cost {
            let dollars = format!("{}.{:06}", micros / 1_000_000, micros % 1_000_000);
            set(&mut self.client.headers, "x-fleetward-cost", &dollars);
        }
        self.name_the_model(&attempt);

        if attempt.sieve.answer.has_calls() {
            // What this answer cost may be the very reason to stop its calls.
            if !std::mem::replace(&mut is_settled, true) {
                self.settle(&attempt, None).await;
            }
            relay::in_silence(self.client, Box::pin(self.judge_calls(&attempt))).await?;
        }
        let answer = &attempt.sieve.answer;
        let delivered = answer.error.is_none().then_some((answer, attempt.call.id.as_str()));
        self.thread.close(self.guard.gateway(), delivered).await;

        let proxy = Arc::clone(&self.guard.proxy);
        let settling = proxy.settling(&self.thread.run).await;
        if answer.has_calls() {
            // The stores may have been slow since the verdicts, and a kill may have come.
            self.guard.may_go_on()?;
        }
        let settlement = (!is_settled).then(|| self.settle(&attempt, None));
        let settle = async move {
            OptionFuture::from(settlement).await;
            drop(settling);
        };
        let deliver = async {
            match rest {
                Rest::Whole(head, body) => self.client.answer(head, body),
                Rest::Held => self.client.close(Ok(attempt.sieve.release())).await,
            }
        };
        tokio::join!(biased; deliver, settle);
        Ok(())
    }

    fn model_call(&self, id: String) -> Event {
        let is_first = !self.news.is_follow_up;
        self.guard.sign(Event {
            call_id: id.clone(),
            id,
            kind: EventKind::ModelCall.into(),
            model: self.draft.model.clone(),
            provider: self.route.upstream.name.clone(),
            usage: Some(self.draft.estimate),
            // Whole, since it vouches for the addresses and accounts in it.
            goal: if is_first { self.news.words.clone() } else { String::new() },
            ..Event::default()
        })
    }

    /// Checks and makes the call. If this fails the call is settled, and else that is left to do.
    async fn attempt(&mut self, call: Event, may_reroute: bool) -> Result<(Attempt, Rest), Halt> {
        let verdict = self.guard.permit(&call).await?;
        let mut guidance = match self.route.endpoint.kind {
            Kind::Conversation => Guidance::of(&verdict, &call.model),
            _ => Guidance::default(),
        };
        guidance.reroute.take_if(|_| !may_reroute);
        let mut attempt = Attempt {
            model: guidance.reroute.clone().unwrap_or_else(|| call.model.clone()),
            call: Event { goal: String::new(), ..call },
            decision: verdict.decision,
            sieve: Sieve::new(self.route.endpoint.dialect),
            progress: Progress::Unsent,
            started: Instant::now(),
        };
        let guard = Arc::clone(&self.guard);
        match guard.unless_stopped(Box::pin(self.forward(&mut attempt, &guidance))).await {
            Ok(rest) => Ok((attempt, rest)),
            Err(halt) => {
                let settlement = self.settle(&attempt, Some(&halt));
                if self.client.is_reading() {
                    // A cut must not wait for the stores.
                    let close = self.thread.close(guard.gateway(), None);
                    tokio::join!(self.client.refuse(&halt), settlement, close);
                } else {
                    settlement.await;
                }
                Err(halt)
            }
        }
    }

    async fn redo(&mut self) -> Option<(Attempt, Rest)> {
        let mut call = self.model_call(own_id(&[&self.id, "redo"]));
        // A stated cost keeps a budget from reserving at the cheaper model's price.
        let config = self.guard.gateway().config_in_force();
        let usage = config.reservations.bound(call.usage.take()?);
        let price = config.prices.cost(&call.provider, &call.model, usage, Timestamp::now());
        call.cost_micros = Some(price.unwrap_or_else(|| config.prices.fallback_cost(usage)));
        // Nobody else knows of this call, so it is ours to report.
        self.others = at_once();
        let (attempt, rest) = self.attempt(call, false).await.ok()?;
        if attempt.sieve.answer.error.is_some() {
            self.settle(&attempt, None).await;
            return None;
        }
        Some((attempt, rest))
    }

    /// A client gets all of an answer's calls or none.
    async fn judge_calls(&self, attempt: &Attempt) -> Result<(), Halt> {
        let (turn, dialect) = (&attempt.call.id, self.route.endpoint.dialect);
        let choices = attempt.sieve.answer.choices.values();
        let calls = Vec::from_iter(choices.flat_map(|it| it.calls.iter().enumerate()));
        if calls.iter().any(|(_, call)| call.readable_args().is_none()) && self.guard.enforces() {
            return Err(Halt::upstream("the model wrote a tool call whose arguments are not JSON"));
        }
        for (number, (place, call)) in calls.into_iter().enumerate() {
            let call = self.guard.sign(Event {
                id: own_id(&[turn, "call", &number.to_string()]),
                kind: EventKind::ToolCall.into(),
                args: Some(call.args()),
                ..history::about_call(call, turn, place, dialect)
            });
            let verdict = self.guard.permit(&call).await.map_err(Halt::about_an_answer)?;
            if self.others.clone().await.are_present() {
                // They reserve for it again. If they do not, its result is still charged.
                self.guard.gateway().withdraw(&self.guard.caller, call, verdict.decision).await;
            }
        }
        Ok(())
    }

    fn settle(&self, attempt: &Attempt, halt: Option<&Halt>) -> BoxFuture<'static, ()> {
        let asked = &self.news.words;
        let prompt = (self.news.is_follow_up && !asked.is_empty()).then(|| Event {
            id: own_id(&[&self.id, "prompt"]),
            kind: EventKind::Custom.into(),
            tool: digest::PROMPT.into(),
            goal: asked.clone(),
            ..Event::default()
        });
        let events = prompt.into_iter().chain([attempt.response(halt, asked)]);
        let events = events.map(|event| self.guard.sign(event)).collect();
        let (call, decision) = (attempt.call.clone(), attempt.decision.clone());
        let (guard, others, heard) =
            (Arc::clone(&self.guard), self.others.clone(), self.heard.clone());
        let is_unsent = attempt.progress == Progress::Unsent;
        async move {
            heard.await;
            if is_unsent || others.await.report_the_answer() {
                guard.gateway().withdraw(&guard.caller, call, decision).await;
            } else {
                guard.emit(events).await;
            }
        }
        .boxed()
    }

    pub(super) fn name_the_model(&mut self, attempt: &Attempt) {
        if attempt.model != attempt.call.model {
            set(&mut self.client.headers, "x-fleetward-model", &attempt.model);
        }
    }
}

/// Starts recording a request's results. The provider works meanwhile, so the wait for the
/// detectors costs the client nothing.
fn hear(guard: &Arc<Guard>, others: &Later<Others>, mut results: Vec<Event>) -> Later<()> {
    if results.is_empty() {
        return at_once();
    }
    let (recorder, others) = (Arc::clone(guard), others.clone());
    guard.proxy.start(async move {
        others.await.leave_out(&mut results);
        recorder.observe(&Vec::from_iter(results.into_iter().map(|it| recorder.sign(it)))).await;
    })
}

fn at_once<T: Clone + Default + Send + 'static>() -> Later<T> {
    std::future::ready(T::default()).boxed().shared()
}

fn refuse_if_unguarded(guard: &Guard, draft: &Draft) -> Result<(), Halt> {
    if !(draft.is_deferred || draft.hides_calls) {
        return Ok(());
    }
    let (config, sender) = (guard.gateway().config_in_force(), &guard.sender);
    let why = match config.budgets.over(sender).any(|budget| !budget.alert_only) {
        _ if config.proxy.allow_unguarded || !guard.enforces() => return Ok(()),
        _ if draft.hides_calls => "the tool calls of this request's answer could not be checked",
        true => "this agent has a budget, and the proxy would never learn what this request costs",
        false => return Ok(()),
    };
    Err(Refusal::new(
        Code::Denied,
        format!("{why}; `proxy.allow_unguarded` lets such requests pass"),
    )
    .into())
}
