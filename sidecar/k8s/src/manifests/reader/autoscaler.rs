//! Replica ranges from HorizontalPodAutoscalers and KEDA's ScaledObjects.

use crate::manifests::error::Error;
use crate::manifests::object::{Key, Object};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Autoscaler {
    pub target: Key,
    pub least: u32,
    pub most: u32,
}

impl Autoscaler {
    pub fn read(object: Object) -> Result<Self, Error> {
        let spec = object.at("spec")?;
        let count = |key| spec.get(key)?.count();
        let (least, most) = if object.kind == "ScaledObject" {
            (count("minReplicaCount")?.unwrap_or(0), count("maxReplicaCount")?.unwrap_or(100))
        } else {
            let most = count("maxReplicas")?.ok_or_else(|| spec.error("maxReplicas is missing"))?;
            (count("minReplicas")?.unwrap_or(1), most)
        };
        if least > most {
            return Err(spec.error(format!(
                "the autoscaler's minimum of {least} is above its maximum of {most}"
            )));
        }
        let kind = spec.at("scaleTargetRef.kind")?.text()?.unwrap_or("Deployment");
        let name = spec.at("scaleTargetRef.name")?.required_text()?;
        Ok(Self { target: object.key()?.sibling(kind, name), least, most })
    }
}
