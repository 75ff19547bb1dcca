//! One more replica of a Deployment. Beside an autoscaler, its minimum is raised instead, so that the two do not fight.
//!
//! Of an HPA and a PredictiveScaler, it is the scaler's: that is a floor, which lapses when Spotwright stops.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The kind of object that decides the number of replicas.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ScalerKind {
    #[default]
    Deployment,
    HorizontalPodAutoscaler,
    PredictiveScaler,
}

/// A Deployment's `replicas`, or an autoscaler's `minReplicas`.
#[derive(Debug, Clone, Default)]
pub struct ReplicaSetting {
    pub kind: ScalerKind,
    pub name: String,
    pub uid: String,
    pub resource_version: Option<String>,
    pub count: u32,
    /// An autoscaler's `maxReplicas`.
    pub most: Option<u32>,
    /// The Deployment that an autoscaler scales, unless it only observes.
    pub scales: Option<String>,
    /// Another controller writes the object.
    pub is_owned: bool,
}

/// Part of the [stored log](super::action_log).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReplicaChange {
    #[serde(rename = "holder")]
    pub kind: ScalerKind,
    pub name: String,
    pub uid: String,
    pub from: u32,
    pub to: u32,
}

impl ReplicaChange {
    /// `autoscalers` are all those of the Deployment's namespace.
    pub fn choose(
        deployment: &ReplicaSetting,
        autoscalers: &[ReplicaSetting],
    ) -> Result<Self, &'static str> {
        if deployment.count == 0 {
            return Err("its Deployment is scaled to zero");
        }
        let deciding = autoscalers.iter().filter(|s| s.scales.as_ref() == Some(&deployment.name));
        let most = deciding.clone().filter_map(|autoscaler| autoscaler.most).min();
        let only = |kind| {
            let of_kind = deciding.clone().filter(|autoscaler| autoscaler.kind == kind);
            of_kind.at_most_one().or(Err("several autoscalers claim its Deployment"))
        };
        let hpa = only(ScalerKind::HorizontalPodAutoscaler)?;
        let ReplicaSetting { kind, name, uid, count: from, is_owned, .. } =
            only(ScalerKind::PredictiveScaler)?.or(hpa).unwrap_or(deployment).clone();
        let to = deployment.count.max(from).saturating_add(1);
        if is_owned {
            Err("its autoscaler belongs to a controller, such as KEDA, which would undo the change")
        } else if most.is_some_and(|most| most < to) {
            Err("its autoscaler is at maxReplicas")
        } else {
            Ok(Self { kind, name, uid, from, to })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ScalerKind::{Deployment, HorizontalPodAutoscaler as Hpa, PredictiveScaler};
    use super::*;

    fn scaler(kind: ScalerKind, scales: Option<&str>, most: u32) -> ReplicaSetting {
        let (scales, most) = (scales.map(String::from), Some(most));
        ReplicaSetting { kind, count: 2, most, scales, ..ReplicaSetting::default() }
    }

    fn chosen(scalers: &[ReplicaSetting]) -> Result<(ScalerKind, u32, u32), &'static str> {
        let web = ReplicaSetting { name: "web".into(), count: 5, ..ReplicaSetting::default() };
        ReplicaChange::choose(&web, scalers).map(|change| (change.kind, change.from, change.to))
    }

    #[test]
    fn raises_whatever_decides_the_replicas_to_one_over_those_that_run() {
        let idle = [scaler(Hpa, Some("db"), 9), scaler(PredictiveScaler, None, 9)];
        assert_eq!(chosen(&idle), Ok((Deployment, 5, 6)));
        let scaling = scaler(PredictiveScaler, Some("web"), 6);
        assert_eq!(chosen(&[scaling]), Ok((PredictiveScaler, 2, 6)));
    }

    #[test]
    fn raises_the_floor_under_an_hpa_where_there_is_one_even_under_kedas() {
        let kedas = |most| ReplicaSetting { is_owned: true, ..scaler(Hpa, Some("web"), most) };
        let floor = || scaler(PredictiveScaler, Some("web"), 9);
        assert_eq!(chosen(&[kedas(9), floor()]), Ok((PredictiveScaler, 2, 6)));
        assert!(chosen(&[kedas(5), floor()]).unwrap_err().contains("maxReplicas"));
    }

    #[test]
    fn leaves_an_autoscaler_that_is_full_owned_or_contested() {
        let hpa = |most| scaler(Hpa, Some("web"), most);
        assert!(chosen(&[hpa(5)]).unwrap_err().contains("maxReplicas"));
        assert!(chosen(&[hpa(9), hpa(9)]).unwrap_err().contains("several"));
        assert!(
            chosen(&[ReplicaSetting { is_owned: true, ..hpa(9) }]).unwrap_err().contains("KEDA")
        );
    }
}
