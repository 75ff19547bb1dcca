//! One more replica of a Deployment. Beside an autoscaler, its minimum is raised instead, so that the two do not fight.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::risk::api::{Api, Run, Trouble, items};
use crate::risk::ledger::AtRisk;

/// The kind of object that decides the number of replicas.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Holder {
    Deployment,
    HorizontalPodAutoscaler,
    PredictiveScaler,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::risk) struct Count {
    holder: Holder,
    name: String,
    uid: String,
    from: u32,
    to: u32,
}

impl Holder {
    fn collection(self, namespace: &str) -> String {
        let (group, plural) = match self {
            Self::Deployment => ("apps/v1", "deployments"),
            Self::HorizontalPodAutoscaler => ("autoscaling/v2", "horizontalpodautoscalers"),
            Self::PredictiveScaler => ("spotwright.io/v1alpha1", "predictivescalers"),
        };
        format!("/apis/{group}/namespaces/{namespace}/{plural}")
    }

    fn path(self, namespace: &str, name: &str) -> String {
        let subresource = if self == Self::Deployment { "/scale" } else { "" };
        format!("{}/{name}{subresource}", self.collection(namespace))
    }

    fn field(self) -> &'static str {
        if self == Self::Deployment { "replicas" } else { "minReplicas" }
    }

    /// A Scale leaves out zero, and an autoscaler's minimum is one by default.
    fn count(self, object: &Value) -> u32 {
        let count = object["spec"][self.field()].as_u64();
        count.map_or((self != Self::Deployment).into(), |count| count as u32)
    }
}

/// A StatefulSet's new replica would leave a volume behind, and may change a quorum.
pub(super) fn deployment(pod: &AtRisk) -> Result<&str, Trouble> {
    let name = pod.workload.split_once("/Deployment/").map(|(_, name)| name);
    name.ok_or("only a Deployment is replicated".into())
}

pub(super) async fn prepare(api: &Api, pod: &AtRisk) -> Result<Count, Trouble> {
    let (namespace, name) = (&pod.namespace, deployment(pod)?);
    let scale = api.get(&Holder::Deployment.path(namespace, name)).await?;
    let scale = scale.ok_or("its Deployment is gone")?;
    let mut scalers = Vec::new();
    for holder in [Holder::HorizontalPodAutoscaler, Holder::PredictiveScaler] {
        scalers.extend(
            api.list(&holder.collection(namespace)).await?.into_iter().map(|s| (holder, s)),
        );
    }
    choose(&scale, &scalers)
}

fn choose(scale: &Value, scalers: &[(Holder, Value)]) -> Result<Count, Trouble> {
    let replicas = Holder::Deployment.count(scale);
    if replicas == 0 {
        return Err("its Deployment is scaled to zero".into());
    }
    let mut deciding = scalers.iter().filter(|(holder, scaler)| {
        let (spec, target) = (&scaler["spec"], &scaler["spec"]["scaleTargetRef"]);
        target["name"] == scale["metadata"]["name"]
            && target["kind"].as_str().is_none_or(|kind| kind == "Deployment")
            && (*holder == Holder::HorizontalPodAutoscaler || spec["mode"] == "Scale")
    });
    let (holder, object) =
        deciding.next().map_or((Holder::Deployment, scale), |(holder, s)| (*holder, s));
    let (from, meta) = (holder.count(object), &object["metadata"]);
    let to = replicas.max(from).saturating_add(1);
    if deciding.next().is_some() {
        return Err("several autoscalers claim its Deployment".into());
    } else if items(&meta["ownerReferences"]).any(|owner| owner["controller"] == true) {
        return Err(
            "its autoscaler belongs to a controller, such as KEDA, which would undo the change"
                .into(),
        );
    } else if object["spec"]["maxReplicas"].as_u64().is_some_and(|most| most < to.into()) {
        return Err("its autoscaler is at maxReplicas".into());
    }
    let text = |field: &str| meta[field].as_str().unwrap_or_default().to_owned();
    Ok(Count { holder, name: text("name"), uid: text("uid"), from, to })
}

impl Count {
    pub(super) async fn raise(
        &self,
        api: &Api,
        namespace: &str,
        run: Run,
    ) -> Result<String, Trouble> {
        self.swap(api, namespace, self.from, self.to, run)
            .await?
            .ok_or("its replicas have just changed".into())
    }

    pub(super) async fn restore(&self, api: &Api, namespace: &str) -> Result<String, Trouble> {
        let swapped = self.swap(api, namespace, self.to, self.from, Run::Real).await?;
        Ok(swapped.unwrap_or_else(|| {
            format!("left {:?} {} as others have set it", self.holder, self.name)
        }))
    }

    /// `None` if the count is not `old`.
    async fn swap(
        &self,
        api: &Api,
        namespace: &str,
        old: u32,
        new: u32,
        run: Run,
    ) -> Result<Option<String>, Trouble> {
        let Self { holder, name, uid, .. } = self;
        let (path, field) = (holder.path(namespace, name), holder.field());
        let unchanged =
            |object: &Value| object["metadata"]["uid"] == *uid && holder.count(object) == old;
        let Some(object) = api.get(&path).await?.filter(unchanged) else { return Ok(None) };
        api.patch(&path, &object, json!({field: new}), run).await?;
        Ok(Some(format!("set {field} of {holder:?} {name} from {old} to {new}")))
    }
}

#[cfg(test)]
mod tests {
    use super::Holder::*;
    use super::*;

    fn scaler(target: &str, most: u32, mode: &str) -> Value {
        let target = json!({"kind": "Deployment", "name": target});
        json!({"metadata": {}, "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": most, "mode": mode}})
    }

    fn chosen(scalers: &[(Holder, Value)]) -> Result<(Holder, u32, u32), String> {
        let scale = json!({"metadata": {"name": "web"}, "spec": {"replicas": 5}});
        choose(&scale, scalers).map(|c| (c.holder, c.from, c.to)).map_err(|why| why.to_string())
    }

    #[test]
    fn raises_whatever_decides_the_replicas_to_one_over_those_that_run() {
        let idle = [
            (HorizontalPodAutoscaler, scaler("db", 9, "")),
            (PredictiveScaler, scaler("web", 9, "Observe")),
        ];
        assert_eq!(chosen(&idle), Ok((Deployment, 5, 6)));
        assert_eq!(
            chosen(&[(PredictiveScaler, scaler("web", 6, "Scale"))]),
            Ok((PredictiveScaler, 2, 6))
        );
    }

    #[test]
    fn leaves_an_autoscaler_that_is_full_owned_or_contested() {
        let mut hpa = (HorizontalPodAutoscaler, scaler("web", 9, ""));
        assert!(
            chosen(&[(HorizontalPodAutoscaler, scaler("web", 5, ""))])
                .unwrap_err()
                .contains("maxReplicas")
        );
        assert!(chosen(&[hpa.clone(), hpa.clone()]).unwrap_err().contains("several"));
        hpa.1["metadata"]["ownerReferences"] =
            json!([{"kind": "ScaledObject", "controller": true}]);
        assert!(chosen(&[hpa]).unwrap_err().contains("KEDA"));
    }
}
