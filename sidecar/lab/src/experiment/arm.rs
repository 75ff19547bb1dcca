//! One side of the comparison: a cluster, and how it is set up today. A trial's own objects are copies of that.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::EnvVar;
use kube::ResourceExt;
use serde_json::{Value, json};
use spotwright_k8s::crds::UncheckedSpotPolicy;
use spotwright_k8s::crds::karpenter::{Budget, NodePool, NodePoolSpec, Requirement};
use spotwright_k8s::objects::{self, KARPENTER};
use spotwright_server::failure::Failure;

use crate::experiment::cluster::Cluster;

const SIMULATED_NODE_CLASSES: &str = "karpenter.kwok.sh";

pub(crate) struct Arm {
    pub cluster: Cluster,
    /// The spec of the NodePool that the user named.
    pub node_pool: NodePoolSpec,
    /// The spec of the SpotPolicy that covers it, or an empty one. `None` on a side without Spotwright.
    pub policy: Option<Value>,
    /// The environment of Karpenter's container, if its Deployment can be seen.
    karpenter: Option<Vec<EnvVar>>,
}

impl Arm {
    pub async fn read(
        cluster: Cluster,
        node_pool: &str,
        spotwright: bool,
    ) -> Result<Self, Failure> {
        let role = cluster.role;
        let pools = cluster.list::<NodePool>("").await?;
        let pools =
            pools.ok_or_else(|| Failure::Input(format!("the {role} cluster has no Karpenter")))?;
        let Some(pool) = pools.iter().find(|pool| pool.name_any() == node_pool) else {
            let names: Vec<_> = pools.iter().map(NodePool::name_any).collect();
            return Err(Failure::Input(format!(
                "--node-pool: the {role} cluster has no NodePool {node_pool:?}; it has {names:?}"
            )));
        };
        let policy = if spotwright { Some(policy(&cluster, node_pool).await?) } else { None };
        // Only the table of settings needs it, so a refusal is no reason to stop.
        let karpenters = cluster.list::<Deployment>(KARPENTER).await;
        let karpenter = karpenters.ok().flatten().and_then(|found| {
            let pod = found.into_iter().next()?.spec?.template.spec?;
            Some(pod.containers.into_iter().next()?.env.unwrap_or_default())
        });
        Ok(Self { cluster, node_pool: pool.spec.clone(), policy, karpenter })
    }

    pub fn simulated(&self) -> bool {
        self.node_pool.template.spec.node_class_ref.group == SIMULATED_NODE_CLASSES
    }

    /// Each setting that can decide a run, by name.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let NodePoolSpec { template, disruption, .. } = &self.node_pool;
        let mut requirements: Vec<_> = template.spec.requirements.iter().map(requirement).collect();
        requirements.sort();
        let window = format!(
            "{} idle, {} at most",
            self.variable("BATCH_IDLE_DURATION", "1s"),
            self.variable("BATCH_MAX_DURATION", "10s")
        );
        let [policy, after] = [&disruption.consolidation_policy, &disruption.consolidate_after]
            .map(|text| text.as_deref().unwrap_or("unset"));
        let budgets: Option<Vec<_>> =
            disruption.budgets.as_ref().map(|all| all.iter().map(budget).collect());
        vec![
            ("NodePool requirements", requirements.join("; ")),
            ("Consolidation", format!("{policy} after {after}")),
            ("Disruption budgets", plain(&json!(budgets))),
            ("Karpenter's batch window", window),
            ("Karpenter's feature gates", self.variable("FEATURE_GATES", "default")),
            ("SpotPolicy", self.policy.as_ref().map_or("none".into(), plain)),
        ]
    }

    fn variable(&self, name: &str, default: &str) -> String {
        let Some(variables) = &self.karpenter else { return "unknown".into() };
        let found = variables.iter().find(|variable| variable.name == name);
        found.map_or(default, |variable| variable.value.as_deref().unwrap_or("unset")).into()
    }
}

async fn policy(cluster: &Cluster, node_pool: &str) -> Result<Value, Failure> {
    let policies = cluster.list::<UncheckedSpotPolicy>("").await?.ok_or_else(|| {
        Failure::Input("the experimental cluster has no Spotwright; install its chart there".into())
    })?;
    let covers =
        |policy: &&_| objects::policy(policy).policy.node_pools.contains(&node_pool.into());
    let covering = policies.iter().filter(covers).min_by_key(|policy| policy.creation_timestamp());
    let mut spec = covering.and_then(|policy| policy.spec.as_object()).cloned().unwrap_or_default();
    spec.retain(|field, _| field != "nodePools" && field != "mode");
    Ok(json!(spec))
}

fn requirement(rule: &Requirement) -> String {
    let mut values = rule.values.clone();
    values.sort();
    format!("{} {} {}", rule.key, rule.operator, values.join(", "))
}

/// The fields that are set, in the API server's order. A saved experiment is resumed only if their text is the same.
fn budget(budget: &Budget) -> Value {
    let Budget { duration, nodes, reasons, schedule } = budget;
    let fields = [json!(duration), json!(nodes), json!(reasons), json!(schedule)];
    let named = ["duration", "nodes", "reasons", "schedule"].into_iter().zip(fields);
    named.filter(|(_, value)| !value.is_null()).collect()
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "unset".into(),
        Value::Array(values) => values.iter().map(plain).collect::<Vec<_>>().join("; "),
        Value::Object(fields) => {
            let field = |(name, value): (&String, &Value)| match value {
                Value::Object(_) | Value::Array(_) => format!("{name} ({})", plain(value)),
                _ => format!("{name}: {}", plain(value)),
            };
            let text = fields.iter().map(field).collect::<Vec<_>>().join(", ");
            if text.is_empty() { "defaults".into() } else { text }
        }
        Value::Bool(_) | Value::Number(_) => value.to_string(),
    }
}
