//! Which PredictiveScaler, if any, may set a workload's replicas.

use std::ops::Deref;
use std::sync::Arc;

use spotwright_core::cluster::Table;
use spotwright_core::time::Time;

use super::Settings;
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
    pub max_replicas: u32,
    /// The share of the CPU request that it aims at, if it has such a target.
    pub target_cpu: Option<f64>,
    /// Its `behavior` has scaling up disabled.
    pub never_adds: bool,
}

impl LiveHpa {
    /// The HPA would take back at once whatever is over its maximum.
    pub fn bound(&self, settings: Settings) -> Settings {
        let max_replicas = settings.max_replicas.min(self.max_replicas);
        Settings { max_replicas, min_replicas: settings.min_replicas.min(max_replicas), ..settings }
    }
}

impl LiveScaler {
    /// The HPA that has the same target, with its `namespace/name`. KEDA makes one for each ScaledObject.
    pub fn hpa<'a>(&self, hpas: &'a Table<LiveHpa>) -> Option<(&'a str, &'a LiveHpa)> {
        let found = hpas.rows.iter().find(|(_, hpa)| *hpa.workload == *self.workload);
        found.map(|(key, hpa)| (&**key, &**hpa))
    }

    /// Why it may neither set its target's replicas nor hold a floor under them.
    pub fn blocker(
        &self,
        scalers: &Table<impl Deref<Target = Self>>,
        hpas: &Table<LiveHpa>,
        now: Time,
    ) -> Option<Blocker> {
        if let Err(why) = hpas.current(now).and(scalers.current(now)) {
            return Some(Blocker::new("ClusterUnread", why));
        }
        if self.observes {
            return Some(Blocker::new(Blocker::OBSERVING, "the mode is Observe"));
        } else if let Some((key, _)) = self.hpa(hpas).filter(|(_, hpa)| hpa.never_adds) {
            let message = format!("the HPA {key} has the same target, and has scaling up disabled");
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
    fn an_hpa_stops_a_scaler_only_if_it_may_add_no_replica_itself() {
        let beside = |never_adds| {
            reasons(&Table::from_iter([("web", LiveHpa { never_adds, ..LiveHpa::default() })]))[1]
        };
        assert_eq!([beside(false), beside(true)], [None, Some("ControlledByHPA")]);
    }

    #[test]
    fn only_the_oldest_scaler_that_scales_has_the_target() {
        let none = Table { listed: true, ..Table::default() };
        assert_eq!(reasons(&none), [Some("Observing"), None, Some("ControlledByScaler")]);
    }
}
