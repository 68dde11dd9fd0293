//! Tells people what is open. It only reads what the gate has stored, so it never delays a ruling.

mod concerns;
pub(crate) mod courier;
mod heartbeat;
pub(crate) mod letter;

use std::sync::Arc;
use std::time::Duration;

use fleetward_backends::Result;
use fleetward_backends::sql::Outcome;
use fleetward_core::notify;
use fleetward_proto::{Delivery, Timestamp};
use tokio::sync::{Mutex, Notify};

use self::concerns::Concerns;
pub(super) use self::courier::Courier;
use self::courier::Undelivered;
pub(super) use self::letter::Letter;
pub(crate) use self::letter::check_secrets;
use super::outbox::{self, CLAIM_MARGIN, Outbox};
use crate::plane::Plane;

const REVIEW_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_mins(10);
/// After this, a message about something that is over is no longer worth sending.
const ABANDON_AFTER: Duration = Duration::from_hours(24);
const KEPT: Duration = Duration::from_hours(24 * 7);

pub(crate) struct Notifier {
    plane: Arc<Plane>,
    courier: Courier,
    concerns: Mutex<Concerns>,
    /// When the last review that went through began.
    reviewed_at: parking_lot::Mutex<Timestamp>,
    work: Notify,
}

impl Notifier {
    /// Every gate does this. Reviews and deliveries are claimed in SQL, so they need no leader.
    pub(crate) async fn run(plane: Arc<Plane>) {
        let this = Arc::new(Self {
            plane: Arc::clone(&plane),
            courier: Courier::default(),
            concerns: Mutex::default(),
            reviewed_at: parking_lot::Mutex::default(),
            work: Notify::new(),
        });
        tokio::join!(
            plane.every(REVIEW_EVERY, "reviewing notifications", || this.review()),
            plane.every(TIDY_EVERY, "forgetting old notifications", || this.tidy()),
            outbox::empty(&this, &plane, &this.work),
            plane.stopping.run_until_cancelled(this.beat()),
        );
    }

    async fn review(&self) -> Result<()> {
        let (sql, config, now) =
            (&self.plane.backends.sql, self.plane.config.load_full(), Timestamp::now());
        if config.notifications.receivers.is_empty() {
            return Ok(());
        }
        let mut session = sql.read().await?;
        // The revision is read first, so that a review can only replace one that saw less.
        let (revision, groups) = session.notification_groups().await?;
        let mut concerns = self.concerns.lock().await;
        let open = concerns.load(&mut session, &config, now).await?;
        let silences = session.silences(now).await?;
        drop(session);

        let changes = notify::review(&config.notifications, groups, open, &silences, now);
        if !changes.is_empty() {
            let mut transaction = sql.transaction().await?;
            transaction.put_notifications(revision, &changes, now).await?;
            transaction.commit().await?;
            self.work.notify_one();
        }
        *self.reviewed_at.lock() = now;
        Ok(())
    }

    async fn tidy(&self) -> Result<()> {
        let (mut session, now) = (self.plane.backends.sql.autocommit().await?, Timestamp::now());
        let abandoned = session.abandon_notifications(now - ABANDON_AFTER).await?;
        if abandoned > 0 {
            tracing::error!(
                abandoned,
                "notifications could not be delivered in a day, and are dropped"
            );
            self.plane.metrics.notifications.add("abandoned", abandoned as usize);
        }
        session.forget_notifications(now - KEPT).await
    }

    async fn attempt(&self, delivery: &Delivery) -> Result<(), Undelivered> {
        let (config, now) = (self.plane.config.load_full(), Timestamp::now());
        let receiver = config.notifications.receiver(&delivery.receiver)?;
        let notification = delivery.notification.clone().unwrap_or_default();
        // Once the claim has ended, another gate may send what comes after this.
        let time_left = (delivery.due_at.unwrap_or(now) - CLAIM_MARGIN).since(now);
        self.courier.send(Letter::notification(receiver, &notification, now)?, time_left).await
    }
}

impl Outbox for Notifier {
    type Item = Delivery;

    async fn claim(&self, most: usize) -> Result<Vec<Delivery>> {
        let (sql, config) = (&self.plane.backends.sql, self.plane.config.load_full());
        // Reading first keeps an idle gate from taking the write lock.
        if most == 0
            || config.notifications.receivers.is_empty()
            || !sql.read().await?.has_due_notifications(Timestamp::now()).await?
        {
            return Ok(Vec::new());
        }
        let (mut session, now) = (sql.autocommit().await?, Timestamp::now());
        let until = now + config.notifications.deadline.0 + CLAIM_MARGIN;
        session.claim_notifications(now, until, most as u32).await
    }

    async fn deliver(self: Arc<Self>, delivery: Delivery) {
        let (plane, receiver, attempts) = (&self.plane, &delivery.receiver, delivery.attempts);
        let attempt = self.attempt(&delivery).await;
        plane.metrics.notifications.add(if attempt.is_ok() { "sent" } else { "failed" }, 1);
        let (outcome, note, busy_until) = match attempt {
            Ok(()) => (Outcome::Done, String::new(), None),
            Err(Undelivered { why, retry_at }) => {
                tracing::warn!(receiver, why, attempts, "a notification will be tried again");
                let wait = outbox::backoff(plane.config.load().notifications.backoff.0, attempts);
                let due = (Timestamp::now() + wait).max(retry_at.unwrap_or_default());
                (Outcome::RetryAt(due), why, retry_at)
            }
        };
        let settle = async {
            let mut session = plane.backends.sql.autocommit().await?;
            session.settle_notification(&delivery, outcome, &note, busy_until).await
        };
        if let Err(error) = settle.await {
            tracing::warn!(%error, receiver, "the outcome of a notification was not stored, so it will be sent again");
        }
    }
}
