//! Which PredictiveScaler, if any, may set a workload's replicas.

use std::ops::Deref;
use std::sync::Arc;

use spotwright_core::cluster::Table;
use spotwright_core::time::Time;

use crate::Blocker;

/// A PredictiveScaler.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LiveScaler {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: Option<Time>,
    /// Its target, such as `default/Deployment/web`.
    pub workload: Arc<str>,
    /// The mode is Observe.
    pub observes: bool,
}

/// A HorizontalPodAutoscaler.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LiveHpa {
    /// Its target, such as `default/Deployment/web`.
    pub workload: String,
    /// It measures CPU, and its range leaves room to act on that.
    pub scales_on_cpu: bool,
}

impl LiveScaler {
    /// Why it may not set its target's replicas.
    pub fn blocker(
        &self,
        scalers: &Table<impl Deref<Target = Self>>,
        hpas: &Table<LiveHpa>,
        now: Time,
    ) -> Option<Blocker> {
        if let Err(why) = hpas.current(now).and(scalers.current(now)) {
            return Some(Blocker::new("ClusterUnread", why));
        }
        let hpa = hpas.rows.iter().find(|(_, hpa)| *hpa.workload == *self.workload);
        let hpa = hpa.map(|(key, _)| format!("the HPA {key} has the same target"));
        if self.observes {
            let warning = hpa.map(|hpa| format!("; Scale would be refused, since {hpa}"));
            let message = format!("the mode is Observe{}", warning.unwrap_or_default());
            return Some(Blocker::new(Blocker::OBSERVING, message));
        } else if let Some(hpa) = hpa {
            let message = format!("{hpa}; delete it, or set the mode to Observe");
            return Some(Blocker::new("ControlledByHPA", message));
        }
        let older = scalers.iter().find(|other| {
            other.workload == self.workload
                && !other.observes
                && (&other.created, &other.name) < (&self.created, &self.name)
        })?;
        let message = format!("the older PredictiveScaler {} has the same target", older.name);
        Some(Blocker::new("ControlledByScaler", message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time::UNIX_EPOCH;

    /// The reasons of `a`, which observes, and of `b` and `c`, which all have one target.
    fn reasons(hpas: &Table<LiveHpa>) -> Vec<Option<&'static str>> {
        let scaler = |name: &'static str| {
            let observes = name == "a";
            (name, Box::new(LiveScaler { name: name.into(), observes, ..LiveScaler::default() }))
        };
        let scalers = Table::from_iter(["a", "b", "c"].map(scaler));
        scalers.iter().map(|scaler| Some(scaler.blocker(&scalers, hpas, NOW)?.reason)).collect()
    }

    #[test]
    fn nothing_is_scaled_without_a_current_list_of_hpas() {
        let failure = Some((NOW, "forbidden".into()));
        for hpas in [Table::default(), Table { listed: true, failure, ..Table::default() }] {
            assert_eq!(reasons(&hpas), [Some("ClusterUnread"); 3]);
        }
    }

    #[test]
    fn only_the_oldest_scaler_that_scales_has_the_target() {
        let none = Table { listed: true, ..Table::default() };
        assert_eq!(reasons(&none), [Some("Observing"), None, Some("ControlledByScaler")]);
    }
}
