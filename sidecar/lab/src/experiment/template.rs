//! How a cluster is set up today. The experiment's own objects are copies of this.

use serde_json::{Value, json};

use crate::experiment::Error;
use crate::experiment::cluster::{Cluster, DEPLOYMENTS, NODE_POOLS, SPOT_POLICIES, items};

const SIMULATED_NODE_CLASSES: &str = "karpenter.kwok.sh";

pub(crate) struct Template {
    /// The spec of the NodePool that the user named.
    pub node_pool: Value,
    /// The spec of the SpotPolicy that covers it, or an empty one. `None` on a side without Spotwright.
    pub policy: Option<Value>,
    /// The container of Karpenter's Deployment, if it can be seen.
    karpenter: Option<Value>,
}

impl Template {
    pub async fn read(cluster: &Cluster, node_pool: &str, spotwright: bool) -> Result<Self, Error> {
        let role = cluster.role;
        let pools = cluster.all(NODE_POOLS).list("").await?;
        let pools =
            pools.ok_or_else(|| Error::Input(format!("the {role} cluster has no Karpenter")))?;
        let Some(pool) = pools.iter().find(|pool| pool["metadata"]["name"] == node_pool) else {
            let names: Vec<_> =
                pools.iter().filter_map(|p| p["metadata"]["name"].as_str()).collect();
            return Err(Error::Input(format!(
                "--node-pool: the {role} cluster has no NodePool {node_pool:?}; it has {names:?}"
            )));
        };
        let policy = if spotwright { Some(policy(cluster, node_pool).await?) } else { None };
        // Only the table of settings needs it, so a refusal is no reason to stop.
        let karpenters = cluster.all(DEPLOYMENTS).list("app.kubernetes.io/name=karpenter").await;
        let karpenter = (karpenters.ok().flatten().unwrap_or_default().first())
            .map(|found| found["spec"]["template"]["spec"]["containers"][0].clone());
        Ok(Self { node_pool: pool["spec"].clone(), policy, karpenter })
    }

    pub fn simulated(&self) -> bool {
        self.node_pool["template"]["spec"]["nodeClassRef"]["group"] == SIMULATED_NODE_CLASSES
    }

    /// Each setting that can decide a run, by name.
    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let (spec, disruption) =
            (&self.node_pool["template"]["spec"], &self.node_pool["disruption"]);
        let mut requirements: Vec<_> = items(&spec["requirements"]).map(requirement).collect();
        requirements.sort();
        let window = format!(
            "{} idle, {} at most",
            self.variable("BATCH_IDLE_DURATION", "1s"),
            self.variable("BATCH_MAX_DURATION", "10s")
        );
        let consolidation = format!(
            "{} after {}",
            plain(&disruption["consolidationPolicy"]),
            plain(&disruption["consolidateAfter"])
        );
        vec![
            ("NodePool requirements", requirements.join("; ")),
            ("Consolidation", consolidation),
            ("Disruption budgets", plain(&disruption["budgets"])),
            ("Karpenter's batch window", window),
            ("Karpenter's feature gates", self.variable("FEATURE_GATES", "default")),
            ("SpotPolicy", self.policy.as_ref().map_or("none".into(), plain)),
        ]
    }

    fn variable(&self, name: &str, default: &str) -> String {
        let Some(container) = &self.karpenter else { return "unknown".into() };
        let found = items(&container["env"]).find(|variable| variable["name"] == name);
        found.map_or(default.into(), |variable| plain(&variable["value"]))
    }
}

async fn policy(cluster: &Cluster, node_pool: &str) -> Result<Value, Error> {
    let policies = cluster.all(SPOT_POLICIES).list("").await?.ok_or_else(|| {
        Error::Input("the experimental cluster has no Spotwright; install its chart there".into())
    })?;
    let covering = (policies.iter())
        .filter(|policy| items(&policy["spec"]["nodePools"]).any(|name| name == node_pool))
        .min_by_key(|policy| policy["metadata"]["creationTimestamp"].as_str());
    let mut spec =
        covering.and_then(|policy| policy["spec"].as_object()).cloned().unwrap_or_default();
    spec.retain(|field, _| field != "nodePools" && field != "mode");
    Ok(json!(spec))
}

fn requirement(rule: &Value) -> String {
    let mut values: Vec<_> = items(&rule["values"]).map(plain).collect();
    values.sort();
    format!("{} {} {}", plain(&rule["key"]), plain(&rule["operator"]), values.join(", "))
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
