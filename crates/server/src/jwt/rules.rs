//! From a JWT's claims to a role, agents and labels.

use std::collections::BTreeMap;

use fleetward_core::admit;
use fleetward_core::policy::Pattern;
use fleetward_proto::{Role, Token};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Claims(Value);

impl Claims {
    /// `name` is a claim's, or a JSON pointer if it starts with a slash.
    fn get(&self, name: &str) -> Option<&Value> {
        let unverified =
            |flag: &Value| scalar(flag).is_none_or(|it| !it.eq_ignore_ascii_case("true"));
        // Some issuers let anyone type in any address.
        if matches!(name, "email" | "/email")
            && self.0.get("email_verified").is_some_and(unverified)
        {
            return None;
        }
        if name.starts_with('/') { self.0.pointer(name) } else { self.0.get(name) }
    }

    pub(super) fn text(&self, name: &str) -> Result<String, String> {
        let text = self.get(name).and_then(scalar).filter(|text| !text.trim().is_empty());
        text.ok_or_else(|| format!("its claim `{name}` is missing or not verified"))
    }

    /// In seconds since 1970.
    pub(super) fn expiry(&self) -> f64 {
        self.get("exp").and_then(Value::as_f64).unwrap_or_default()
    }

    /// A list fits if any of its items does.
    fn fit(&self, name: &str, pattern: &Pattern) -> bool {
        let Some(claim) = self.get(name) else { return false };
        let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
        items.iter().filter_map(scalar).any(|item| pattern.admits(&item))
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(rename = "match")]
    conditions: BTreeMap<String, Pattern>,
    role: Role,
    #[serde(default)]
    agents: Vec<Template>,
    #[serde(default)]
    labels: BTreeMap<String, Template>,
}

impl Rule {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        match self.role {
            _ if self.conditions.is_empty() => Err(
                "`match` must name a claim; `sub: \"*\"` lets in everyone that the issuer knows",
            ),
            Role::Unspecified => Err("`role` must be agent, viewer, operator or admin"),
            Role::Agent if self.agents.is_empty() => Err("the role agent needs `agents`"),
            Role::Agent => Ok(()),
            _ if self.agents.is_empty() && self.labels.is_empty() => Ok(()),
            _ => Err("only the role agent has `agents` and `labels`"),
        }
    }

    pub(super) fn matches(&self, claims: &Claims) -> bool {
        self.conditions.iter().all(|(name, pattern)| claims.fit(name, pattern))
    }

    pub(super) fn grant(&self, name: String, claims: &Claims) -> Result<Token, String> {
        let agents = self.agents.iter().map(|agent| agent.fill(claims));
        let labels = self.labels.iter().map(|(key, value)| Ok((key.clone(), value.fill(claims)?)));
        let token = Token {
            name,
            role: self.role.into(),
            agents: agents.collect::<Result<_, String>>()?,
            labels: labels.collect::<Result<_, String>>()?,
            ..Token::default()
        };
        let fit = admit::name("subject", &token.name).and(admit::labels(&token.labels));
        fit.map(|()| token).map_err(|refusal| refusal.reason)
    }
}

/// Text in which `{NAME}` stands for a claim. Every second part is such a name.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Template(Vec<String>);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let braces: String = written.matches(['{', '}']).collect();
        if !braces.replace("{}", "").is_empty() || braces.contains("{{") || written.contains("{}") {
            return Err(format!("`{written}` must have a claim's name in each pair of braces"));
        }
        Ok(Self(written.split(['{', '}']).map(str::to_owned).collect()))
    }
}

impl Template {
    fn fill(&self, claims: &Claims) -> Result<String, String> {
        let fill = |(index, part): (usize, &String)| match index % 2 {
            0 => Ok(part.clone()),
            // As an agent's name it would mean every agent.
            _ => match claims.text(part)? {
                any if any == "*" => Err(format!("its claim `{part}` is `*`")),
                text => Ok(text),
            },
        };
        self.0.iter().enumerate().map(fill).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(yaml: &str) -> Rule {
        fleetward_core::config::parse_yaml("rule", yaml).unwrap()
    }

    #[test]
    fn every_condition_must_fit() {
        let rule = rule("{ match: { email: '*@a.test', groups: sre, staff: true }, role: viewer }");
        let sound = json!({ "email": "x@a.test", "groups": ["dev", "sre"], "staff": true });
        assert!(rule.matches(&Claims(sound.clone())));
        for (claim, value) in [
            ("email", json!("x@a.test.b.test")),
            ("email_verified", json!(false)),
            ("email_verified", json!("False")),
            ("email_verified", json!(0)),
            ("email_verified", json!(null)),
            ("groups", json!(["sre-interns"])),
            ("groups", json!(null)),
            ("staff", json!(false)),
        ] {
            let mut claims = sound.clone();
            claims[claim] = value;
            assert!(!rule.matches(&Claims(claims.clone())), "{claims}");
        }
    }

    #[test]
    fn a_claim_names_one_agent_and_never_all() {
        let rule = rule("{ match: { sub: '*' }, role: agent, agents: ['{/a.io/name}'] }");
        let agents = |name| {
            let claims = Claims(json!({ "a.io": { "name": name } }));
            rule.grant("x".into(), &claims).map(|token| token.agents)
        };
        assert_eq!(agents(json!("billing")).unwrap(), ["billing"]);
        for name in [json!("*"), json!(""), json!(["billing"]), json!(null)] {
            assert!(agents(name).is_err());
        }
    }

    #[test]
    fn braces_must_pair() {
        for written in ["{a", "a}", "{{a}}", "}a{", "{}"] {
            assert!(Template::try_from(written.to_owned()).is_err(), "{written}");
        }
        let template = Template::try_from("{a}-{b}!".to_owned()).unwrap();
        assert_eq!(template.fill(&Claims(json!({ "a": "x", "b": 2 }))).unwrap(), "x-2!");
    }
}
