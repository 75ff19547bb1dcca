//! What the cache keeps of a PredictiveScaler, of the workloads that it may scale, and of HorizontalPodAutoscalers.

use std::ops::Deref;

use k8s_openapi::api::autoscaling::v2::{HorizontalPodAutoscaler, MetricSpec};
use k8s_openapi::api::core::v1::{PodTemplateSpec, ResourceRequirements};
use kube::ResourceExt;
use serde::Deserialize;
use spotwright_control::scaling::{LiveHpa, LiveScaler, Target};

use super::{Mode, PredictiveScalerSpec, PredictiveScalerStatus};
use crate::crds::UncheckedScaler;
use crate::objects::instant;
use crate::quantity::parse_cpu;

#[derive(Debug, Clone, PartialEq)]
pub struct WatchedScaler {
    scaler: LiveScaler,
    pub spec: PredictiveScalerSpec,
    pub status: PredictiveScalerStatus,
}

impl Deref for WatchedScaler {
    type Target = LiveScaler;

    fn deref(&self) -> &LiveScaler {
        &self.scaler
    }
}

impl WatchedScaler {
    pub fn read(object: &UncheckedScaler) -> serde_json::Result<Self> {
        let spec = PredictiveScalerSpec::deserialize(&object.spec)?;
        let (namespace, target) = (object.namespace().unwrap_or_default(), &spec.scale_target_ref);
        let scaler = LiveScaler {
            workload: format!("{namespace}/{}/{}", target.kind.as_str(), target.name).into(),
            namespace,
            name: object.name_any(),
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation,
            created: instant(&object.metadata.creation_timestamp),
            observes: spec.mode == Mode::Observe,
        };
        let status = PredictiveScalerStatus::deserialize(&object.status).unwrap_or_default();
        Ok(Self { scaler, spec, status })
    }
}

/// A Deployment or a StatefulSet.
pub(crate) fn scale_target(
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

pub(crate) fn hpa(object: &HorizontalPodAutoscaler) -> Option<LiveHpa> {
    let spec = object.spec.as_ref()?;
    let (target, metrics) = (&spec.scale_target_ref, spec.metrics.as_deref().unwrap_or_default());
    let is_cpu = |metric: &MetricSpec| {
        metric.resource.as_ref().is_some_and(|own| own.name == "cpu")
            || metric.container_resource.as_ref().is_some_and(|own| own.name == "cpu")
    };
    let measures_cpu = metrics.is_empty() || metrics.iter().any(is_cpu);
    let of_pods = metrics.iter().filter_map(|metric| metric.resource.as_ref());
    let mut on_cpu = of_pods.filter(|own| own.name == "cpu");
    let percent = on_cpu.find_map(|own| own.target.average_utilization);
    let scale_up = spec.behavior.as_ref().and_then(|behavior| behavior.scale_up.as_ref());
    Some(LiveHpa {
        workload: format!("{}/{}/{}", object.namespace()?, target.kind, target.name),
        scales_on_cpu: measures_cpu && spec.min_replicas.unwrap_or(1) < spec.max_replicas,
        max_replicas: spec.max_replicas.unsigned_abs(),
        target_cpu: percent.map(|percent| f64::from(percent) / 100.0),
        never_adds: scale_up.is_some_and(|up| up.select_policy.as_deref() == Some("Disabled")),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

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
        let target = scale_target(None, None, &from_value(json!({"spec": pod})).unwrap());
        assert_eq!(target.cpu_request, 1.75);
    }

    #[test]
    fn an_hpa_scales_on_cpu_unless_it_measures_only_other_things_or_has_no_range() {
        let on_cpu = |metrics: serde_json::Value, most: u32| {
            let target = json!({"kind": "Deployment", "name": "web"});
            let spec = json!({"scaleTargetRef": target, "maxReplicas": most, "metrics": metrics});
            let object = json!({"metadata": {"namespace": "shop"}, "spec": spec});
            let read = hpa(&from_value(object).unwrap()).unwrap();
            assert_eq!(read.workload, "shop/Deployment/web");
            read.scales_on_cpu
        };
        let metric = |source: &str, name: &str| json!({source: {"name": name}});
        assert!(on_cpu(json!(null), 5));
        assert!(on_cpu(json!([metric("resource", "memory"), metric("resource", "cpu")]), 5));
        assert!(on_cpu(json!([metric("containerResource", "cpu")]), 5));
        assert!(!on_cpu(json!([metric("resource", "memory")]), 5));
        assert!(!on_cpu(json!([metric("resource", "cpu")]), 1));
    }
}
