//! The scalers, their targets and the HPAs, as the watches last showed them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use k8s_openapi::api::core::v1::{PodTemplateSpec, ResourceRequirements};
use kube::ResourceExt;
use serde::Deserialize;
use spotwright_control::Obstacle;
use spotwright_control::scaling::measurement::Target;
use spotwright_core::time::Time;
use spotwright_k8s::crds::UncheckedScaler;
use spotwright_k8s::crds::predictive_scaler::{
    Kind, Mode, PredictiveScalerSpec, PredictiveScalerStatus,
};
use spotwright_k8s::objects::instant;
use spotwright_k8s::quantity::parse_cpu;

/// After a watch fails, its picture is not acted on until it has had this long to catch up.
const CATCH_UP: Duration = Duration::from_secs(10);

/// Clones refer to the same state.
#[derive(Clone, Default)]
pub struct Directory(Arc<Mutex<Indexes>>);

#[derive(Default)]
pub(crate) struct Indexes {
    pub scalers: Index<Arc<LiveScaler>>,
    pub deployments: Index<Target>,
    pub stateful_sets: Index<Target>,
    /// The workload of each HPA.
    pub autoscalers: Index<String>,
}

/// Objects of one kind, by `namespace/name`.
pub(crate) struct Index<T> {
    pub rows: BTreeMap<String, T>,
    /// False until the first full list.
    pub listed: bool,
    /// When the watch last failed, and why.
    pub failure: Option<(Instant, String)>,
}

/// A PredictiveScaler.
#[derive(Debug)]
pub(crate) struct LiveScaler {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: Option<Time>,
    /// Such as `default/Deployment/web`.
    pub workload: Arc<str>,
    pub spec: PredictiveScalerSpec,
    pub status: PredictiveScalerStatus,
}

impl Directory {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Indexes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn scaler(&self, key: &str) -> Option<Arc<LiveScaler>> {
        self.lock().scalers.rows.get(key).cloned()
    }
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), listed: false, failure: None }
    }
}

impl<T> Index<T> {
    fn current(&self) -> Result<&BTreeMap<String, T>, Obstacle> {
        match &self.failure {
            Some((at, why)) if !self.listed || at.elapsed() < CATCH_UP => {
                Err(Obstacle::new("ClusterUnread", why))
            }
            _ if !self.listed => {
                Err(Obstacle::new("ClusterUnread", "the first lists are not in yet"))
            }
            _ => Ok(&self.rows),
        }
    }
}

impl Indexes {
    /// Whether each first list has come, or failed.
    pub fn have_answered(&self) -> bool {
        fn answered<T>(table: &Index<T>) -> bool {
            table.listed || table.failure.is_some()
        }
        answered(&self.deployments) && answered(&self.stateful_sets) && answered(&self.autoscalers)
    }

    pub fn target(&self, scaler: &LiveScaler) -> Result<Target, Obstacle> {
        let reference = &scaler.spec.scale_target_ref;
        let table = match reference.kind {
            Kind::Deployment => &self.deployments,
            Kind::StatefulSet => &self.stateful_sets,
        };
        let target = table.current()?.get(&format!("{}/{}", scaler.namespace, reference.name));
        target.copied().ok_or_else(|| {
            Obstacle::new("TargetNotFound", format!("{} does not exist", scaler.workload))
        })
    }

    /// Why the scaler may not set its target's replicas.
    pub fn obstacle(&self, scaler: &LiveScaler) -> Option<Obstacle> {
        let (autoscalers, scalers) = match (self.autoscalers.current(), self.scalers.current()) {
            (Ok(autoscalers), Ok(scalers)) => (autoscalers, scalers),
            (Err(obstacle), _) | (_, Err(obstacle)) => return Some(obstacle),
        };
        let hpa = autoscalers.iter().find(|(_, workload)| **workload == *scaler.workload);
        let rival = scalers.values().find(|other| {
            other.workload == scaler.workload
                && other.spec.mode == Mode::Scale
                && (&other.created, &other.name) < (&scaler.created, &scaler.name)
        });
        match (scaler.spec.mode, hpa, rival) {
            (Mode::Observe, Some((hpa, _)), _) => Some(Obstacle::new(
                Obstacle::OBSERVING,
                format!(
                    "the mode is Observe; Scale would be refused, since the HPA {hpa} has the same target"
                ),
            )),
            (Mode::Observe, None, _) => {
                Some(Obstacle::new(Obstacle::OBSERVING, "the mode is Observe"))
            }
            (Mode::Scale, Some((hpa, _)), _) => Some(Obstacle::new(
                "ControlledByHPA",
                format!("the HPA {hpa} has the same target; delete it, or set the mode to Observe"),
            )),
            (Mode::Scale, None, Some(rival)) => Some(Obstacle::new(
                "ControlledByScaler",
                format!("the older PredictiveScaler {} has the same target", rival.name),
            )),
            (Mode::Scale, None, None) => None,
        }
    }
}

impl LiveScaler {
    pub fn read(object: &UncheckedScaler) -> Result<Arc<Self>, String> {
        let spec = PredictiveScalerSpec::deserialize(&object.spec).map_err(|e| e.to_string())?;
        let (namespace, target) = (object.namespace().unwrap_or_default(), &spec.scale_target_ref);
        Ok(Arc::new(Self {
            workload: format!("{namespace}/{}/{}", target.kind.as_str(), target.name).into(),
            namespace,
            name: object.name_any(),
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation,
            created: instant(&object.metadata.creation_timestamp),
            spec,
            status: PredictiveScalerStatus::deserialize(&object.status).unwrap_or_default(),
        }))
    }
}

/// A Deployment or a StatefulSet.
pub(crate) fn read_target(
    replicas: Option<i32>,
    ready: Option<i32>,
    template: &PodTemplateSpec,
) -> Target {
    let count = |count: Option<i32>| count.and_then(|count| count.try_into().ok()).unwrap_or(0);
    let request = |resources: &Option<ResourceRequirements>| {
        let ResourceRequirements { requests, limits, .. } = resources.as_ref()?;
        let cpu = [requests, limits].into_iter().flatten().find_map(|list| list.get("cpu"))?;
        Some(parse_cpu(&cpu.0).ok()?.vcpus())
    };
    let cpu_request = template.spec.as_ref().map_or(0.0, |pod| {
        let sidecars = pod
            .init_containers
            .iter()
            .flatten()
            .filter(|c| c.restart_policy.as_deref() == Some("Always"));
        let of_containers =
            pod.containers.iter().chain(sidecars).filter_map(|c| request(&c.resources));
        request(&pod.resources).unwrap_or_else(|| of_containers.sum())
    });
    Target { replicas: count(replicas), ready_replicas: count(ready), cpu_request }
}

/// The workload that an HPA scales.
pub(crate) fn read_autoscaler(object: &HorizontalPodAutoscaler) -> Option<String> {
    let target = &object.spec.as_ref()?.scale_target_ref;
    Some(format!("{}/{}/{}", object.namespace()?, target.kind, target.name))
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, from_value, json};
    use spotwright_control::scaling::Scaler;

    use super::*;

    /// The scaler `name` of the Deployment `default/web`, after `edit`.
    pub fn scaler(name: &str, edit: impl FnOnce(&mut Value)) -> Arc<LiveScaler> {
        let mut object = json!({
            "metadata": {"name": name, "namespace": "default", "creationTimestamp": "2026-03-01T12:00:00Z"},
            "spec": {"scaleTargetRef": {"name": "web"}, "maxReplicas": 100, "mode": "Scale"},
        });
        edit(&mut object);
        LiveScaler::read(&from_value(object).unwrap()).unwrap()
    }

    fn reason(tables: &Indexes, scaler: &LiveScaler) -> Option<&'static str> {
        tables.obstacle(scaler).map(|obstacle| obstacle.reason)
    }

    #[test]
    fn nothing_is_scaled_without_a_current_list_of_hpas() {
        let (mut tables, web) = (Indexes::default(), scaler("web", |_| {}));
        tables.scalers.listed = true;
        assert_eq!(reason(&tables, &web), Some("ClusterUnread"));
        tables.autoscalers.listed = true;
        assert_eq!(reason(&tables, &web), None);
        tables.autoscalers.failure = Some((Instant::now(), "forbidden".into()));
        assert_eq!(reason(&tables, &web), Some("ClusterUnread"));
    }

    #[test]
    fn only_the_oldest_scaler_that_scales_has_the_target() {
        let mut tables = Indexes::default();
        (tables.scalers.listed, tables.autoscalers.listed) = (true, true);
        let observer = scaler("a", |object| object["spec"]["mode"] = json!("Observe"));
        let all = [observer, scaler("b", |_| {}), scaler("c", |_| {})];
        tables.scalers.rows.extend(all.iter().map(|scaler| (scaler.name.clone(), scaler.clone())));
        let reasons = all.map(|scaler| reason(&tables, &scaler));
        assert_eq!(reasons, [Some("Observing"), None, Some("ControlledByScaler")]);
    }

    #[test]
    fn a_status_written_by_an_earlier_release_is_taken_up() {
        let object = serde_json::from_str(include_str!("../../fixtures/predictive-scaler-v1.json"));
        let object: Value = object.unwrap();
        let scaler = LiveScaler::read(&from_value(object.clone()).unwrap()).unwrap();
        assert_eq!(json!(scaler.status), object["status"]);
        assert_ne!(
            Scaler::restore(scaler.status.learned.as_ref().unwrap()).unwrap(),
            Scaler::default()
        );
        // Other default queries would discard what every such scaler has learned.
        let queries =
            crate::scaling::queries::effective(&scaler, scaler.spec.settings().unwrap().interval);
        assert!(crate::scaling::queries::continue_from(
            &queries,
            scaler.status.queries.as_ref().unwrap()
        ));
    }

    #[test]
    fn a_pod_requests_the_cpu_of_its_containers_and_sidecars() {
        let cpu = |kind: &str, cpu: &str| json!({kind: {"cpu": cpu}});
        let pod = json!({
            "containers": [{"resources": cpu("requests", "500m")}, {"resources": cpu("limits", "1")}, {}],
            "initContainers": [
                {"resources": cpu("requests", "8")},
                {"resources": cpu("requests", "250m"), "restartPolicy": "Always"},
            ],
        });
        let target = read_target(None, None, &from_value(json!({"spec": pod})).unwrap());
        assert_eq!(target.cpu_request, 1.75);
    }
}
