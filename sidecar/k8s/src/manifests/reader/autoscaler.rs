//! What HorizontalPodAutoscalers, KEDA's ScaledObjects and PredictiveScalers scale, on what, and how far.

use serde::Deserialize;

use crate::error::Error;
use crate::objects::identity::Key;

/// The fields of all three kinds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AutoscalerSpec {
    scale_target_ref: Target,
    min_replicas: Option<u32>,
    max_replicas: Option<u32>,
    min_replica_count: Option<u32>,
    max_replica_count: Option<u32>,
    metrics: Vec<Metric>,
    triggers: Vec<Trigger>,
    #[serde(rename = "targetCPUUtilizationPercentage")]
    target_cpu_percent: Option<u32>,
}

#[derive(Default, Deserialize)]
pub(super) struct Target {
    kind: Option<String>,
    name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metric {
    resource: MeasuredResource,
    container_resource: MeasuredResource,
}

#[derive(Default, Deserialize)]
struct MeasuredResource {
    name: Option<String>,
    target: Option<MetricTarget>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MetricTarget {
    average_utilization: Option<u32>,
}

#[derive(Default, Deserialize)]
struct Trigger {
    r#type: Option<String>,
}

impl Target {
    /// The workload that the object `key` names in its `field`.
    pub fn beside(&self, key: &Key, field: &str) -> Result<Key, Error> {
        let name =
            self.name.as_ref().ok_or_else(|| Error::new(format!("{field}.name is missing")))?;
        Ok(key.sibling(self.kind.as_deref().unwrap_or("Deployment"), name))
    }
}

impl AutoscalerSpec {
    /// The workload that the autoscaler `key` scales.
    pub fn target(&self, key: &Key) -> Result<Key, Error> {
        self.scale_target_ref.beside(key, "scaleTargetRef")
    }

    fn cpu_target(&self) -> Option<u32> {
        let all = self.metrics.iter().flat_map(|own| [&own.resource, &own.container_resource]);
        let mut on_cpu = all.filter(|own| own.name.as_deref() == Some("cpu"));
        on_cpu.find_map(|own| own.target.as_ref()?.average_utilization).or(self.target_cpu_percent)
    }

    fn measures(&self, resource: &str) -> bool {
        let of_metrics =
            self.metrics.iter().flat_map(|own| [&own.resource, &own.container_resource]);
        let names =
            of_metrics.map(|own| &own.name).chain(self.triggers.iter().map(|own| &own.r#type));
        names.flatten().any(|name| name.eq_ignore_ascii_case(resource))
    }
}

/// A HorizontalPodAutoscaler or a ScaledObject.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Autoscaler {
    pub target: Key,
    pub least: u32,
    pub most: u32,
    /// It measures CPU, and its range leaves room to act on that.
    pub scales_on_cpu: bool,
    pub scales_on_memory: bool,
    /// In percent of the pods' requests, where it is given so.
    pub cpu_target: Option<u32>,
}

impl Autoscaler {
    pub fn read(key: &Key, spec: &AutoscalerSpec) -> Result<Self, Error> {
        let (least, most, measures_cpu) = if key.kind == "ScaledObject" {
            let cpu = spec.measures("cpu");
            (spec.min_replica_count.unwrap_or(0), spec.max_replica_count.unwrap_or(100), cpu)
        } else {
            let most = spec.max_replicas.ok_or_else(|| Error::new("maxReplicas is missing"))?;
            // With no metrics, as in autoscaling/v1, Kubernetes scales on CPU.
            let cpu = spec.metrics.is_empty() || spec.measures("cpu");
            (spec.min_replicas.unwrap_or(1), most, cpu)
        };
        if least > most {
            let problem =
                format!("the autoscaler's minimum of {least} is above its maximum of {most}");
            return Err(Error::new(problem));
        }
        let scales_on_cpu = measures_cpu && least < most;
        let scales_on_memory = spec.measures("memory") && least < most;
        let (target, cpu_target) = (spec.target(key)?, spec.cpu_target());
        Ok(Self { target, least, most, scales_on_cpu, scales_on_memory, cpu_target })
    }
}
