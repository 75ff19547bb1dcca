//! The conditions in the status of a SpotPolicy or a PredictiveScaler.

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use spotwright_control::Finding;

/// To the second, as the API server stores it.
pub fn stamp(time: DateTime<Utc>) -> Time {
    Time(Timestamp::from_second(time.timestamp()).unwrap_or_default())
}

/// Each condition keeps its transition time for as long as its status stays.
pub fn conditions(
    findings: &[Finding],
    before: &[Condition],
    generation: Option<i64>,
    now: DateTime<Utc>,
) -> Vec<Condition> {
    let condition = |(kind, good, obstacle): &Finding| {
        let status = if obstacle.is_some() { "False" } else { "True" };
        let kept = before.iter().find(|old| (&*old.type_, &*old.status) == (*kind, status));
        Condition {
            last_transition_time: kept.map_or(stamp(now), |old| old.last_transition_time.clone()),
            message: obstacle.as_ref().map(|obstacle| obstacle.message.clone()).unwrap_or_default(),
            observed_generation: generation,
            reason: obstacle.as_ref().map_or(*good, |obstacle| obstacle.reason).into(),
            status: status.into(),
            type_: (*kind).into(),
        }
    };
    findings.iter().map(condition).collect()
}
