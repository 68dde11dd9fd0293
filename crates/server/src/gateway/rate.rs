//! The limit on each token's events.

use std::collections::HashMap;
use std::num::NonZeroU32;

use fleetward_core::Refusal;
use fleetward_proto::{Code, MAX_BATCH_EVENTS};
use governor::{DefaultDirectRateLimiter, Quota};
use parking_lot::Mutex;

/// By the token's name, with the rate that each was made for.
#[derive(Default)]
pub(super) struct RateLimit(Mutex<HashMap<String, (NonZeroU32, DefaultDirectRateLimiter)>>);

impl RateLimit {
    pub(super) fn take(
        &self,
        token: &str,
        events: usize,
        per_second: NonZeroU32,
    ) -> Result<(), Refusal> {
        let Some(events) = NonZeroU32::new(events as u32) else { return Ok(()) };
        let mut limiters = self.0.lock();
        if limiters.get(token).is_none_or(|(made_for, _)| *made_for != per_second) {
            // A full batch must fit, or it could never be sent.
            let burst = per_second.max(const { NonZeroU32::new(MAX_BATCH_EVENTS as u32).unwrap() });
            let limiter =
                DefaultDirectRateLimiter::direct(Quota::per_second(per_second).allow_burst(burst));
            limiters.insert(token.to_owned(), (per_second, limiter));
        }
        match limiters.get(token).map(|(_, limiter)| limiter.check_n(events)) {
            Some(Ok(Ok(()))) => Ok(()),
            _ => Err(Refusal::new(
                Code::RateLimited,
                format!("the token `{token}` is over {per_second} events a second"),
            )),
        }
    }
}
