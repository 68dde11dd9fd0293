//! The operator's calls: one table gives each its role, its gRPC method, its HTTP route and
//! its method for the console.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use fleetward_proto::*;
use tonic::{Request, Response};

use super::grpc::{self, Replies, Reply};
use super::http::{self, Call};
use super::{Failure, Outcome};
use crate::operator::Operator;
use crate::operator::desk::Desk;

macro_rules! calls {
    (
        unary { $($role:ident $name:ident($request:ty) -> $response:ty;)+ }
        streamed { $($stream_role:ident $stream_name:ident($stream_request:ty) -> $stream:ident<$item:ty>;)+ }
    ) => {
        #[tonic::async_trait]
        impl operator_server::Operator for Operator {
            $(async fn $name(&self, request: Request<$request>) -> Reply<$response> {
                let (caller, request) = grpc::open(&self.gateway, request).await?;
                caller.needs(Role::$role).map_err(Failure)?;
                Ok(Response::new(Operator::$name(self, &caller, request).await?))
            })+

            $(type $stream = Replies<$item>;

            async fn $stream_name(&self, request: Request<$stream_request>) -> Reply<Self::$stream> {
                let (caller, request) = grpc::open(&self.gateway, request).await?;
                caller.needs(Role::$stream_role).map_err(Failure)?;
                Ok(Response::new(grpc::replies(&self.gateway, Operator::$stream_name(self, caller, request).await?)))
            })+
        }

        impl Desk {
            $(pub async fn $name(&self, request: $request) -> Outcome<$response> {
                self.caller.needs(Role::$role)?;
                self.operator.$name(&self.caller, request).await
            })+
        }

        pub(super) fn routes() -> Router<Operator> {
            Router::new()
            .route("/.well-known/jwks.json", get(async |State(operator): State<Operator>| operator.public_keys().await.map(Json)))
            $(.route(concat!("/v1/", stringify!($name)), post(
                async |State(operator): State<Operator>, Call(caller, request): Call<$request>| -> Outcome<_> {
                    caller.needs(Role::$role)?;
                    operator.$name(&caller, request).await.map(Json)
                },
            )))+
            $(.route(concat!("/v1/", stringify!($stream_name)), post(
                async |State(operator): State<Operator>, Call(caller, request): Call<$stream_request>| -> Outcome<_> {
                    caller.needs(Role::$stream_role)?;
                    Ok(http::json_lines(&operator.gateway, operator.$stream_name(caller, request).await?))
                },
            )))+
        }
    };
}

calls! {
    unary {
        Viewer status(StatusRequest) -> StatusResponse;
        Viewer list_restrictions(ListRestrictionsRequest) -> ListRestrictionsResponse;
        Viewer get_restriction(GetRestrictionRequest) -> GetRestrictionResponse;
        Viewer list_runs(ListRunsRequest) -> ListRunsResponse;
        Viewer timeline(TimelineRequest) -> TimelineResponse;
        Viewer list_decisions(ListDecisionsRequest) -> ListDecisionsResponse;
        Viewer list_escalations(ListEscalationsRequest) -> ListEscalationsResponse;
        Viewer get_escalation(GetEscalationRequest) -> GetEscalationResponse;
        Viewer list_incidents(ListIncidentsRequest) -> ListIncidentsResponse;
        Viewer list_track_records(ListTrackRecordsRequest) -> ListTrackRecordsResponse;
        Operator restrict(RestrictRequest) -> Restriction;
        Viewer list_holds(ListHoldsRequest) -> ListHoldsResponse;
        Viewer get_hold(GetHoldRequest) -> Hold;
        Operator decide_hold(DecideHoldRequest) -> Hold;
        Viewer list_beliefs(ListBeliefsRequest) -> ListBeliefsResponse;
        Viewer get_belief(GetBeliefRequest) -> BeliefRecord;
        Operator move_belief(MoveBeliefRequest) -> BeliefRecord;
        Viewer list_budgets(ListBudgetsRequest) -> ListBudgetsResponse;
        Operator raise_budget(RaiseBudgetRequest) -> BudgetRaise;
        Viewer list_notifications(ListNotificationsRequest) -> ListNotificationsResponse;
        Operator test_notification(TestNotificationRequest) -> TestNotificationResponse;
        Viewer list_silences(ListSilencesRequest) -> ListSilencesResponse;
        Operator create_silence(CreateSilenceRequest) -> Silence;
        Operator end_silence(EndSilenceRequest) -> Silence;
        Operator set_severity(SetSeverityRequest) -> Restriction;
        Operator resume(ResumeRequest) -> ResumeResponse;
        Operator resolve_escalation(ResolveEscalationRequest) -> Escalation;
        Operator report_finding(Finding) -> Finding;
        Viewer get_ledger_heads(GetLedgerHeadsRequest) -> LedgerHeads;
        Viewer list_ledger_keys(ListLedgerKeysRequest) -> LedgerKeys;
        Viewer get_proof(GetProofRequest) -> Proof;
        Viewer query(QueryRequest) -> QueryResponse;
        Admin erase(EraseRequest) -> EraseResponse;
        Admin create_token(CreateTokenRequest) -> CreateTokenResponse;
        Admin list_tokens(ListTokensRequest) -> ListTokensResponse;
        Admin revoke_token(RevokeTokenRequest) -> Token;
    }
    streamed {
        Viewer tail(TailRequest) -> TailStream<TimelineEntry>;
        Viewer export(ExportRequest) -> ExportStream<Admitted>;
        Viewer export_ledger(ExportLedgerRequest) -> ExportLedgerStream<LedgerPage>;
    }
}
