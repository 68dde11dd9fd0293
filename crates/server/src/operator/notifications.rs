//! Silences, test notifications, and the record of what was sent.

use std::time::Duration;

use fleetward_backends::sql::Control;
use fleetward_core::notify::{self, Destination};
use fleetward_core::{Refusal, admit};
use fleetward_proto::{
    Concern, ConcernKind, CreateSilenceRequest, Decision, EndSilenceRequest,
    ListNotificationsRequest, ListNotificationsResponse, ListSilencesRequest, ListSilencesResponse,
    Routed, Silence, TestNotificationRequest, TestNotificationResponse, Timestamp, Urgency,
    Verdict,
};

use super::{Operator, check_filters, no_such};
use crate::api::Outcome;
use crate::auth::Caller;

const LONGEST_SILENCE: Duration = Duration::from_hours(24 * 30);
const MOST_SILENCES: usize = 1000;
/// Long enough for a phone to ring.
const TEST_LASTS: Duration = Duration::from_mins(1);

impl Operator {
    pub(crate) async fn list_notifications(
        &self,
        _: &Caller,
        request: ListNotificationsRequest,
    ) -> Outcome<ListNotificationsResponse> {
        admit::name("group", &request.group)?;
        Ok(ListNotificationsResponse { deliveries: self.read().await?.deliveries(&request).await? })
    }

    /// It goes through the outbox, so that it tests a gate's own secrets and network.
    pub(crate) async fn test_notification(
        &self,
        caller: &Caller,
        request: TestNotificationRequest,
    ) -> Outcome<TestNotificationResponse> {
        let (config, now) = (self.plane.config.load_full(), Timestamp::now());
        let (settings, by) = (&config.notifications, caller.name());
        let decision = self.notifications_act(caller, "sent a test notification", now);
        let concern = Concern {
            id: decision.id.clone(),
            summary: format!("{by} sent this as a test. It resolves by itself in a minute."),
            opened_at: Some(now),
            ..made_up(request.concern.unwrap_or_default())?
        };
        let destinations = if request.receiver.is_empty() {
            settings.route(&concern)
        } else {
            settings.takes_notifications(&request.receiver).map_err(Refusal::invalid)?;
            vec![Destination { receiver: &request.receiver, ..Destination::default() }]
        };
        let mut silences = self.read().await?.silences(now).await?;
        silences.retain(|it| it.filter.iter().any(|filter| notify::matches(filter, &concern)));

        let mut routed: Vec<_> = destinations.iter().map(Routed::from).collect();
        if !request.dry_run && !routed.is_empty() {
            let mut control = self.plane.backends.sql.control().await?;
            for (routed, destination) in std::iter::zip(&mut routed, destinations) {
                let console = settings.console_url.as_ref();
                let [trigger, resolve] = notify::test_messages(&concern, destination, console, now);
                control.enqueue_notification(&routed.receiver, &trigger, now).await?;
                control.enqueue_notification(&routed.receiver, &resolve, now + TEST_LASTS).await?;
                routed.group = trigger.group;
            }
            control.decide(&[decision]).await?;
            control.commit().await?;
        }
        Ok(TestNotificationResponse { routed, silences })
    }

    pub(crate) async fn list_silences(
        &self,
        _: &Caller,
        _: ListSilencesRequest,
    ) -> Outcome<ListSilencesResponse> {
        Ok(ListSilencesResponse { silences: self.read().await?.silences(Timestamp::now()).await? })
    }

    pub(crate) async fn create_silence(
        &self,
        caller: &Caller,
        request: CreateSilenceRequest,
    ) -> Outcome<Silence> {
        let (filter, now) = (request.filter.unwrap_or_default(), Timestamp::now());
        notify::check_filter(&filter, request.everything)?;
        let reason = admit::reason(request.reason)?;
        let until =
            request.expires_at.filter(|until| now < *until && *until <= now + LONGEST_SILENCE);
        let until = until.ok_or_else(|| {
            Refusal::invalid("a silence needs an `expires_at` within the next 30 days")
        })?;
        let what = format!("silenced {} until {until}: {reason}", notify::describe_filter(&filter));
        let decision = self.notifications_act(caller, &what, now);
        let silence = Silence {
            id: decision.id.clone(),
            filter: Some(filter),
            reason,
            created_by: caller.name().to_owned(),
            created_at: Some(now),
            expires_at: Some(until),
        };
        let mut control = self.plane.backends.sql.control().await?;
        if control.silences(now).await?.len() >= MOST_SILENCES {
            let why =
                format!("{MOST_SILENCES} silences are in force, which is the most; end some first");
            return Err(Refusal::invalid(why).into());
        }
        store(control, silence, decision).await
    }

    pub(crate) async fn end_silence(
        &self,
        caller: &Caller,
        request: EndSilenceRequest,
    ) -> Outcome<Silence> {
        let (mut control, now) = (self.plane.backends.sql.control().await?, Timestamp::now());
        let found = control.silences(now).await?.into_iter().find(|it| it.id == request.id);
        let silence = found.ok_or_else(|| no_such("silence in force with the id", &request.id))?;
        let decision =
            self.notifications_act(caller, &format!("ended the silence {}", silence.id), now);
        store(control, Silence { expires_at: Some(now), ..silence }, decision).await
    }

    fn notifications_act(&self, caller: &Caller, what: &str, now: Timestamp) -> Decision {
        let act = self.plane.act(Verdict::Administer, caller.name(), what, now);
        Decision { rule: "notifications".into(), ..act }
    }
}

async fn store(mut control: Control, silence: Silence, decision: Decision) -> Outcome<Silence> {
    control.put_silence(&silence).await?;
    control.decide(&[decision]).await?;
    control.commit().await?;
    Ok(silence)
}

fn made_up(concern: Concern) -> Result<Concern, Refusal> {
    check_filters(&concern.agent, &concern.run)?;
    admit::name("cause", &concern.cause).and(admit::labels(&concern.labels))?;
    if concern.kind() == ConcernKind::Unspecified || concern.severity() == Urgency::Unspecified {
        return Err(Refusal::invalid("the `concern` needs a `kind` and a `severity`"));
    }
    Ok(concern)
}
