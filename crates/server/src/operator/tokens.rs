//! Making and revoking tokens.

use fleetward_backends::sql::Control;
use fleetward_core::check::GATEWAY;
use fleetward_core::gate::GATE;
use fleetward_core::hold::CLOCK;
use fleetward_core::{Refusal, admit};
use fleetward_proto::{
    Code, CreateTokenRequest, CreateTokenResponse, ListTokensRequest, ListTokensResponse,
    RevokeTokenRequest, Role, Timestamp, Token, Verdict,
};

use super::{Operator, no_such};
use crate::api::{Failure, Outcome};
use crate::auth::{self, ADMIN, Caller};
use crate::retention::RETENTION;

impl Operator {
    pub(crate) async fn create_token(
        &self,
        caller: &Caller,
        request: CreateTokenRequest,
    ) -> Outcome<CreateTokenResponse> {
        validate(&request)?;
        let CreateTokenRequest { name, role, agents, labels } = request;
        let mut control = self.plane.backends.sql.control().await?;
        // A name is never used twice, so that the record always says who acted.
        if [ADMIN, CLOCK, GATE, GATEWAY, RETENTION].contains(&name.as_str())
            || control.tokens().await?.iter().any(|(_, token)| token.name == name)
        {
            return Err(Failure::new(Code::Conflict, format!("the name `{name}` is taken")));
        }
        let token = Token {
            name,
            role,
            agents,
            labels,
            created_at: Some(Timestamp::now()),
            revoked_at: None,
        };
        let secret = auth::new_secret();
        control.put_token(&auth::hash(&secret), &token).await?;
        self.administer(
            control,
            caller,
            &format!("made the {} token `{}`", token.role(), token.name),
        )
        .await?;
        Ok(CreateTokenResponse { token: Some(token), secret })
    }

    pub(crate) async fn list_tokens(
        &self,
        _: &Caller,
        _: ListTokensRequest,
    ) -> Outcome<ListTokensResponse> {
        Ok(ListTokensResponse {
            tokens: self
                .read()
                .await?
                .tokens()
                .await?
                .into_iter()
                .map(|(_, token)| token)
                .collect(),
        })
    }

    pub(crate) async fn revoke_token(
        &self,
        caller: &Caller,
        request: RevokeTokenRequest,
    ) -> Outcome<Token> {
        let mut control = self.plane.backends.sql.control().await?;
        let found =
            control.tokens().await?.into_iter().find(|(_, token)| token.name == request.name);
        let (hash, mut token) = found.ok_or_else(|| no_such("token", &request.name))?;
        if token.revoked_at.is_none() {
            token.revoked_at = Some(Timestamp::now());
            control.put_token(&hash, &token).await?;
            self.administer(control, caller, &format!("revoked the token `{}`", token.name))
                .await?;
        }
        Ok(token)
    }

    async fn administer(&self, mut control: Control, caller: &Caller, what: &str) -> Outcome<()> {
        control
            .decide(&[self.plane.act(Verdict::Administer, caller.name(), what, Timestamp::now())])
            .await?;
        control.commit().await?;
        // The change is stored, and the next poll brings it in if this fails.
        let _ = self.gateway.tokens.refresh().await;
        Ok(())
    }
}

fn validate(request: &CreateTokenRequest) -> Result<(), Refusal> {
    admit::required("name", &request.name)?;
    admit::labels(&request.labels)?;
    request.agents.iter().try_for_each(|agent| admit::required("agents", agent))?;
    match request.role() {
        Role::Unspecified => {
            Err(Refusal::invalid("`role` must be agent, viewer, operator or admin"))
        }
        Role::Agent if request.agents.is_empty() => {
            Err(Refusal::invalid("name the agents that it speaks for, or `*` for any"))
        }
        Role::Agent => Ok(()),
        _ if request.agents.is_empty() && request.labels.is_empty() => Ok(()),
        role => Err(Refusal::invalid(format!(
            "only an agent's token is bound to agents and labels; this is for the role {role}"
        ))),
    }
}
