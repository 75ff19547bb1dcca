//! Reads and writes a Deployment's `replicas`, or its autoscaler's `minReplicas`.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;
use kube::api::{ListParams, ObjectMeta, Patch};
use serde_json::json;
use spotwright_control::risk::action_log::PodRef;
use spotwright_control::risk::{ReplicaChange, ReplicaSetting, ScalerKind};
use spotwright_k8s::crds::predictive_scaler::{Kind, Mode, PredictiveScaler};
use spotwright_k8s::writer::Writer;

use super::{Result, Run, spec_patch};

pub(super) async fn prepare(writer: &Writer, pod: &PodRef) -> Result<ReplicaChange> {
    let (namespace, all) = (&pod.namespace, ListParams::default());
    let deployment =
        get(writer, ScalerKind::Deployment, namespace, pod.deployment().unwrap_or_default());
    let deployment = deployment.await?.ok_or("its Deployment is gone")?;
    let hpas = writer.send_opt(writer.api(namespace).list(&all)).await?;
    let scalers = writer.send_opt(writer.api(namespace).list(&all)).await?;
    let (hpas, scalers) = (hpas.into_iter().flatten(), scalers.into_iter().flatten());
    let autoscalers: Vec<_> = hpas.map(of_hpa).chain(scalers.map(of_scaler)).collect();
    Ok(ReplicaChange::choose(&deployment, &autoscalers)?)
}

pub(super) async fn apply(
    writer: &Writer,
    namespace: &str,
    change: &ReplicaChange,
    run: Run,
) -> Result<String> {
    swap(writer, namespace, change, run).await?.ok_or("its replicas have just changed".into())
}

pub(super) async fn undo(
    writer: &Writer,
    namespace: &str,
    change: &ReplicaChange,
) -> Result<String> {
    let reversed = ReplicaChange { from: change.to, to: change.from, ..change.clone() };
    let swapped = swap(writer, namespace, &reversed, Run::Real).await?;
    Ok(swapped.unwrap_or(format!("left {:?} {} as others have set it", change.kind, change.name)))
}

/// `None` if the count is no longer the change's `from`.
async fn swap(
    writer: &Writer,
    namespace: &str,
    change: &ReplicaChange,
    run: Run,
) -> Result<Option<String>> {
    let ReplicaChange { kind, name, uid, from, to } = change;
    let current = get(writer, *kind, namespace, name).await?;
    let Some(current) = current.filter(|now| now.uid == *uid && now.count == *from) else {
        return Ok(None);
    };
    let field = if *kind == ScalerKind::Deployment { "replicas" } else { "minReplicas" };
    let patch = Patch::Merge(spec_patch(current.resource_version, json!({field: to})));
    let params = run.params();
    let request = async {
        match kind {
            ScalerKind::Deployment => writer
                .api::<Deployment>(namespace)
                .patch_scale(name, &params, &patch)
                .await
                .map(drop),
            ScalerKind::HorizontalPodAutoscaler => writer
                .api::<HorizontalPodAutoscaler>(namespace)
                .patch(name, &params, &patch)
                .await
                .map(drop),
            ScalerKind::PredictiveScaler => writer
                .api::<PredictiveScaler>(namespace)
                .patch(name, &params, &patch)
                .await
                .map(drop),
        }
    };
    writer.send(request).await?;
    Ok(Some(format!("set {field} of {kind:?} {name} from {from} to {to}")))
}

async fn get(
    writer: &Writer,
    kind: ScalerKind,
    namespace: &str,
    name: &str,
) -> Result<Option<ReplicaSetting>> {
    let request = async {
        Ok(match kind {
            ScalerKind::Deployment => {
                let scale = writer.api::<Deployment>(namespace).get_scale(name).await?;
                // A Scale leaves out zero.
                setting(
                    kind,
                    scale.metadata,
                    scale.spec.and_then(|spec| spec.replicas).unwrap_or(0),
                )
            }
            ScalerKind::HorizontalPodAutoscaler => of_hpa(writer.api(namespace).get(name).await?),
            ScalerKind::PredictiveScaler => of_scaler(writer.api(namespace).get(name).await?),
        })
    };
    writer.send_opt(request).await
}

fn of_hpa(
    HorizontalPodAutoscaler { metadata, spec, .. }: HorizontalPodAutoscaler,
) -> ReplicaSetting {
    let spec = spec.unwrap_or_default();
    let target = spec.scale_target_ref;
    ReplicaSetting {
        most: Some(spec.max_replicas.unsigned_abs()),
        scales: (target.kind == "Deployment").then_some(target.name),
        ..setting(ScalerKind::HorizontalPodAutoscaler, metadata, spec.min_replicas.unwrap_or(1))
    }
}

fn of_scaler(PredictiveScaler { metadata, spec, .. }: PredictiveScaler) -> ReplicaSetting {
    let target = spec.scale_target_ref;
    ReplicaSetting {
        most: spec.max_replicas.map(i32::unsigned_abs),
        scales: (target.kind == Kind::Deployment && spec.mode == Mode::Scale)
            .then_some(target.name),
        ..setting(ScalerKind::PredictiveScaler, metadata, spec.min_replicas)
    }
}

fn setting(kind: ScalerKind, metadata: ObjectMeta, count: i32) -> ReplicaSetting {
    ReplicaSetting {
        kind,
        name: metadata.name.unwrap_or_default(),
        uid: metadata.uid.unwrap_or_default(),
        resource_version: metadata.resource_version,
        count: count.unsigned_abs(),
        is_owned: metadata.owner_references.iter().flatten().any(|o| o.controller == Some(true)),
        ..ReplicaSetting::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn an_autoscaler_that_only_observes_scales_nothing_and_one_of_kedas_is_owned() {
        let object = |mode: &str| {
            let target = json!({"kind": "Deployment", "name": "web"});
            let metadata =
                json!({"ownerReferences": [{"kind": "ScaledObject", "controller": true}]});
            json!({"metadata": metadata, "spec": {"scaleTargetRef": target, "maxReplicas": 9, "mode": mode}})
        };
        let scales = |mode| of_scaler(from_value(object(mode)).unwrap()).scales;
        assert_eq!([scales("Observe"), scales("Scale")], [None, Some("web".into())]);
        let hpa = of_hpa(from_value(object("")).unwrap());
        assert_eq!((hpa.count, hpa.most, hpa.is_owned), (1, Some(9), true));
    }
}
