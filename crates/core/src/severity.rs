//! Severity: how wary the policy is of a scope.

use fleetward_proto::Severity;

pub const OBSERVE_FROM: f64 = 0.2;
const COOLDOWN_FROM: f64 = 0.4;
/// Lower than where it starts, so that a score near the line does not flap.
const COOLDOWN_UNTIL: f64 = 0.28;

/// The level for a new score, or `None` if it is not a number from 0 to 1.
pub fn level(score: f64, before: Severity) -> Option<Severity> {
    let cooldown_from = if before == Severity::Cooldown { COOLDOWN_UNTIL } else { COOLDOWN_FROM };
    (0.0..=1.0).contains(&score).then_some(match score {
        _ if score >= cooldown_from => Severity::Cooldown,
        _ if score >= OBSERVE_FROM => Severity::Observe,
        _ => Severity::Active,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cooldown_lasts_until_the_score_is_well_down() {
        let mut now = Severity::Active;
        let levels = [0.19, 0.2, 0.39, 0.4, 0.3, 0.28, 0.279, 0.3, 0.19].map(|score| {
            now = level(score, now).unwrap();
            now.to_string()
        });
        assert_eq!(
            levels.join(" "),
            "active observe observe cooldown cooldown cooldown observe observe active"
        );
    }

    #[test]
    fn a_score_that_is_no_number_is_not_calm() {
        assert_eq!([f64::NAN, -0.1, 1.1].map(|score| level(score, Severity::Cooldown)), [None; 3]);
    }
}
