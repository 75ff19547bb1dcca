//! Replica ranges from HorizontalPodAutoscalers and KEDA's ScaledObjects.

use serde::Deserialize;

use crate::error::Error;
use crate::objects::identity::Key;

/// The fields of both kinds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AutoscalerSpec {
    scale_target_ref: Target,
    min_replicas: Option<u32>,
    max_replicas: Option<u32>,
    min_replica_count: Option<u32>,
    max_replica_count: Option<u32>,
}

#[derive(Default, Deserialize)]
struct Target {
    kind: Option<String>,
    name: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Autoscaler {
    pub target: Key,
    pub least: u32,
    pub most: u32,
}

impl Autoscaler {
    pub fn read(key: &Key, spec: &AutoscalerSpec) -> Result<Self, Error> {
        let (least, most) = if key.kind == "ScaledObject" {
            (spec.min_replica_count.unwrap_or(0), spec.max_replica_count.unwrap_or(100))
        } else {
            let most = spec.max_replicas.ok_or_else(|| Error::new("maxReplicas is missing"))?;
            (spec.min_replicas.unwrap_or(1), most)
        };
        if least > most {
            let problem =
                format!("the autoscaler's minimum of {least} is above its maximum of {most}");
            return Err(Error::new(problem));
        }
        let Target { kind, name } = &spec.scale_target_ref;
        let name = name.as_ref().ok_or_else(|| Error::new("scaleTargetRef.name is missing"))?;
        Ok(Self { target: key.sibling(kind.as_deref().unwrap_or("Deployment"), name), least, most })
    }
}
