//! The conditions in the status of a SpotPolicy or a PredictiveScaler.

use chrono::{DateTime, Utc};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{self as meta, Time};
use k8s_openapi::jiff::Timestamp;
use spotwright_control::{Blocker, Condition};

/// To the second, as the API server stores it.
pub fn stamp(time: DateTime<Utc>) -> Time {
    Time(Timestamp::from_second(time.timestamp()).unwrap_or_default())
}

/// Each condition keeps its transition time for as long as its status stays.
pub fn conditions(
    conditions: &[Condition],
    before: &[meta::Condition],
    generation: Option<i64>,
    now: DateTime<Utc>,
) -> Vec<meta::Condition> {
    let stamped = |Condition { kind, status }: &Condition| {
        let (status, reason, message) = match status {
            Ok(reason) => ("True", *reason, ""),
            Err(Blocker { reason, message }) => ("False", *reason, message.as_str()),
        };
        let kept = before.iter().find(|old| (&*old.type_, &*old.status) == (*kind, status));
        meta::Condition {
            last_transition_time: kept.map_or(stamp(now), |old| old.last_transition_time.clone()),
            message: message.into(),
            observed_generation: generation,
            reason: reason.into(),
            status: status.into(),
            type_: (*kind).into(),
        }
    };
    conditions.iter().map(stamped).collect()
}
