//! The user's own rules.

use fleetward_proto::Severity;
use fleetward_risk::Assessment;
use serde::Deserialize;

use super::Call;
use super::condition::{Condition, Facts, Variable};
use super::judgement::{Outcome, Ruling};

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Vec<Rule>")]
pub(super) struct Rules(Vec<Rule>);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    name: Name,
    when: Condition,
    then: Outcome,
    reason: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        crate::admit::required("name", &name).map_err(|refusal| refusal.to_string())?;
        Ok(Self(name))
    }
}

impl TryFrom<Vec<Rule>> for Rules {
    type Error = String;

    fn try_from(rules: Vec<Rule>) -> Result<Self, String> {
        let mut names = std::collections::BTreeSet::new();
        if let Some(twin) = rules.iter().find(|rule| !names.insert(&rule.name.0)) {
            return Err(format!("two rules are named `{}`", twin.name.0));
        }
        Ok(Self(rules))
    }
}

impl Rules {
    /// The strictest of the rules that hold or deny the call, and of any that cannot be evaluated.
    pub fn objection(&self, call: Call<'_>) -> Option<Ruling<'_>> {
        if self.0.is_empty() {
            return None;
        }
        Facts::of(call).with_context(|context| {
            Ruling::strictest(self.0.iter().filter_map(|rule| match rule.when.holds(context) {
                Ok(true) if rule.then != Outcome::Allow => Some(rule.ruling()),
                Ok(_) => None,
                Err(why) => Some(rule.failure(&why)),
            }))
        })
    }

    /// The first `allow` rule that lifts a hold for risk. Cooldown is no time for exceptions.
    pub fn exemption(&self, call: Call<'_>) -> Option<Ruling<'_>> {
        if call.severity == Severity::Cooldown {
            return None;
        }
        let mut allowing = self.0.iter().filter(|rule| rule.then == Outcome::Allow);
        allowing.find(|rule| rule.vouches_for(call)).map(Rule::ruling)
    }
}

impl Rule {
    fn ruling(&self) -> Ruling<'_> {
        let Name(name) = &self.name;
        let reason = self.reason.clone().unwrap_or_else(|| match self.then {
            Outcome::Allow => format!("the rule `{name}` allows this call"),
            Outcome::Hold => format!("the rule `{name}` holds this call for approval"),
            Outcome::Deny => format!("the rule `{name}` denies this call"),
        });
        Ruling { outcome: self.then, rule: name, reason }
    }

    fn failure(&self, why: &str) -> Ruling<'_> {
        let Name(name) = &self.name;
        Ruling::deny(name, format!("the rule `{name}` could not be evaluated: {why}"))
    }

    /// A rule about what was parsed vouches only for a call that was parsed whole, and for each of
    /// its commands alone, so that nothing rides along with a known command.
    fn vouches_for(&self, call: Call<'_>) -> bool {
        let holds = |facts: Facts<'_>| facts.with_context(|it| self.when.holds(it)) == Ok(true);
        let Assessment { commands, sql, unparsed, .. } = call.assessment;
        if self.when.reads(Variable::Sql) && (*unparsed || sql.statements.is_empty()) {
            return false;
        }
        let each_command = || {
            !unparsed
                && !commands.is_empty()
                && commands.chunks(1).all(|one| holds(Facts::of(call).with_commands(one)))
        };
        holds(Facts::of(call)) && (!self.when.reads(Variable::Commands) || each_command())
    }
}
