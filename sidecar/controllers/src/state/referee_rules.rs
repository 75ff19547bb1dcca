//! Keeps the referee's rules in step with the ConfigMap that users write them in.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use spotwright_control::referee::Rules;
use spotwright_k8s::writer::within;
use tokio::time::sleep;

use crate::state::SharedReferee;

const NAME: &str = "spotwright-referee";
/// Bounds how long `paused` takes to stop everything.
const POLL: Duration = Duration::from_secs(2);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Keeps what the referee must remember small.
const LONGEST: Duration = Duration::from_hours(24);
const KEYS: &str = "paused, settle, dwell, scalingsPerMinute, riskActionsPerMinute, resizesPerMinute, \
    rebalancesPerMinute, disruptionWindow, maxEvictions, maxEvictionsPerWorkload or maxReplacedNodes";

pub(crate) struct RulesSource {
    api: Api<ConfigMap>,
    referee: SharedReferee,
    read_only: bool,
    was_read: bool,
    last_problem: Option<String>,
}

impl RulesSource {
    /// Stops all actions until the first answer, since `paused` may be set.
    pub fn new(api: Api<ConfigMap>, referee: SharedReferee, read_only: bool) -> Self {
        referee.set_rules(stopped(&referee, format!("the ConfigMap {NAME} has yet to be read")));
        Self { api, referee, read_only, was_read: false, last_problem: None }
    }

    pub async fn follow(&mut self) {
        loop {
            sleep(POLL).await;
            self.refresh().await;
        }
    }

    /// With no answer, the last rules stay.
    pub async fn refresh(&mut self) {
        let reply = within(REQUEST_TIMEOUT, self.api.get_opt(NAME)).await;
        self.was_read |= reply.is_ok();
        let (rules, problem) = match reply {
            Ok(found) => match parse(&found.and_then(|map| map.data).unwrap_or_default()) {
                Ok(rules) => (Some(rules), None),
                // The mistyped key may have been `paused`.
                Err(problem) => {
                    let problem = format!("in the ConfigMap {NAME}, {problem}");
                    (Some(stopped(&self.referee, problem.clone())), Some(problem))
                }
            },
            // A Role that lacks this right must not stop provisioning for good.
            Err(error) if error.is(403) && !self.was_read => (
                Some(Rules::default()),
                Some(format!("may not get the ConfigMap {NAME}, so its switch has no effect")),
            ),
            Err(error) => (None, Some(format!("cannot read the ConfigMap {NAME}: {error}"))),
        };
        if let Some(mut rules) = rules {
            if self.read_only {
                rules.paused = Some("this release is read-only".into());
            }
            self.referee.set_rules(rules);
        }
        if let Some(problem) = problem.as_ref().filter(|_| problem != self.last_problem) {
            tracing::warn!("{problem}");
        }
        self.last_problem = problem;
    }
}

/// The other rules stay, so that what has been spent is not forgotten early.
fn stopped(referee: &SharedReferee, why: String) -> Rules {
    Rules { paused: Some(why), ..referee.rules() }
}

fn parse(data: &BTreeMap<String, String>) -> Result<Rules, String> {
    let mut rules = Rules::default();
    for (key, value) in data {
        let text = value.trim().to_ascii_lowercase();
        let is_not = |wanted: &str| format!("{key} {value:.40?} is not {wanted}");
        let count = || text.parse::<u32>().map_err(|_| is_not("a whole number, such as \"10\""));
        let span = || {
            let span = humantime::parse_duration(&text).ok().filter(|span| *span <= LONGEST);
            span.ok_or_else(|| is_not("a duration of up to a day, such as \"5m\""))
        };
        match key.as_str() {
            "paused" => {
                let paused: bool = text.parse().map_err(|_| is_not("\"true\" or \"false\""))?;
                rules.paused = paused.then(|| format!("paused is true in the ConfigMap {NAME}"));
            }
            "settle" => rules.settle = span()?,
            "dwell" => rules.dwell = span()?,
            "scalingsPerMinute" => rules.scalings_per_minute = count()?,
            "riskActionsPerMinute" => rules.risk_actions_per_minute = count()?,
            "resizesPerMinute" => rules.resizes_per_minute = count()?,
            "rebalancesPerMinute" => rules.rebalances_per_minute = count()?,
            "disruptionWindow" => rules.disruption_window = span()?,
            "maxEvictions" => rules.max_evictions = count()?,
            "maxEvictionsPerWorkload" => rules.max_evictions_per_workload = count()?,
            "maxReplacedNodes" => rules.max_replaced_nodes = count()?,
            _ => return Err(format!("{key} is not a setting; write {KEYS}")),
        }
    }
    Ok(rules)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(key: &str, value: &str) -> Result<Rules, String> {
        parse(&[(key.into(), value.into())].into())
    }

    #[test]
    fn reads_settings_as_people_type_them() {
        assert!(parsed("paused", "True\n").unwrap().paused.is_some());
        assert_eq!(parsed("paused", "false").unwrap(), Rules::default());
        assert_eq!(parsed("dwell", "90s").unwrap().dwell, Duration::from_secs(90));
        assert_eq!(parsed("maxEvictions", "0").unwrap().max_evictions, 0);
    }

    #[test]
    fn names_a_mistyped_key_or_value() {
        assert!(parsed("pause", "true").unwrap_err().starts_with("pause is not a setting"));
        assert!(parsed("paused", "on").unwrap_err().starts_with("paused \"on\" is not"));
        assert!(parsed("settle", "2 years").unwrap_err().contains("up to a day"));
        assert!(parsed("maxEvictions", "-1").unwrap_err().contains("whole number"));
    }
}
