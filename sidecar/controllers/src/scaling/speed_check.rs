//! Asks Prometheus what one workload's pods have done on each instance type.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::{DateTime, Utc};
use spotwright_control::scaling::speed_check::Usage;
use spotwright_k8s::crds::predictive_scaler::Kind;

use super::queries::pod_names;
use crate::prometheus::promql::{CONTAINERS, quoted};
use crate::prometheus::{Error, Prometheus};

/// The time between readings, and the range of each rate.
pub const STEP: Duration = Duration::from_mins(5);

/// PromQL for series with the label `pod`.
#[derive(Debug, Clone, serde::Serialize)]
pub struct PodQueries {
    /// Requests a second.
    pub requests: String,
    /// The vCPUs in use.
    pub cpu: String,
    /// Any value, with the label `instance_type` too.
    pub types: String,
}

impl PodQueries {
    /// Istio's requests and cAdvisor's CPU. The type is read from Karpenter, kube-state-metrics or cAdvisor's own labels.
    pub fn usual(namespace: &str, kind: Kind, name: &str) -> Self {
        let (pods, namespace, name) =
            (quoted(&pod_names(kind, name)), quoted(namespace), quoted(name));
        let (own, range) = (format!("namespace={namespace},pod=~{pods}"), STEP.as_secs());
        let cpu = format!("container_cpu_usage_seconds_total{{{own},{CONTAINERS}}}");
        let renamed = |series: &str, from: &str, to: &str| {
            format!(r#"label_replace({series}, "{to}", "$1", "{from}", "(.*)")"#)
        };
        // A scrape that does not honour labels gives the pod's namespace the prefix.
        let [karpenter, scraped] = ["namespace", "exported_namespace"].map(|label| {
            let state = format!("karpenter_pods_state{{{label}={namespace},name=~{pods}}}");
            renamed(&state, "name", "pod")
        });
        let key = "label_node_kubernetes_io_instance_type";
        let of_nodes = format!(
            "max by (pod,node) (kube_pod_info{{{own}}}) * on (node) group_left ({key}) \
             topk by (node) (1, kube_node_labels{{{key}!=\"\"}})"
        );
        let types = [
            karpenter,
            scraped,
            renamed(&of_nodes, key, "instance_type"),
            renamed(&cpu, "node_kubernetes_io_instance_type", "instance_type"),
        ];
        Self {
            requests: format!(
                "rate(istio_requests_total{{reporter=\"destination\",\
                 destination_workload_namespace={namespace},destination_workload={name}}}[{range}s])"
            ),
            cpu: format!("max by (pod,container) (rate({cpu}[{range}s]))"),
            types: types.join(" or "),
        }
    }

    /// By instance type and Unix time. A pod counts from its second reading on one type, and so not while it warms up.
    pub async fn usage(
        &self,
        prometheus: &Prometheus,
        [start, end]: [DateTime<Utc>; 2],
    ) -> Result<BTreeMap<String, BTreeMap<i64, Usage>>, Error> {
        let ([requests, cpu, types], step) = (self.by_pod(), STEP.as_secs());
        let settled = format!("{types} and max_over_time({types}[{step}s:{step}s] offset {step}s)");
        // A StatefulSet's pod that has just moved is on two types.
        let counted = format!(
            "({settled} and on (pod) (count by (pod) ({types}) == 1) and on (pod) {requests} and on (pod) {cpu})"
        );
        let weighted = |by: &str| format!("{counted} * on (pod) group_left () {by}");
        let mut all = BTreeMap::<String, BTreeMap<i64, Usage>>::new();
        for (at, query) in [counted.clone(), weighted(&cpu), weighted(&requests)].iter().enumerate()
        {
            let query = format!("sum by (instance_type) ({query})");
            for series in prometheus.query_range(&query, start, end, STEP).await? {
                let name = series.label("instance_type").unwrap_or_default();
                let moments = all.entry(name.into()).or_default();
                for sample in &series.samples {
                    let Usage { pods, vcpus, requests } =
                        moments.entry(sample.at.timestamp()).or_default();
                    *[pods, vcpus, requests][at] = sample.value;
                }
            }
        }
        Ok(all)
    }

    /// The names of the queries that find no pod.
    pub async fn empty(
        &self,
        prometheus: &Prometheus,
        [start, end]: [DateTime<Utc>; 2],
    ) -> Result<Vec<&'static str>, Error> {
        let mut empty = Vec::new();
        for (name, query) in ["requests", "cpu", "types"].into_iter().zip(self.by_pod()) {
            let found = prometheus.query_range(&format!("count{query}"), start, end, STEP).await?;
            empty.extend(found.is_empty().then_some(name));
        }
        Ok(empty)
    }

    /// Each in brackets, with only the labels that are joined on, and without the series that lack one.
    fn by_pod(&self) -> [String; 3] {
        // A query may end in a comment.
        let summed = |query| format!("(sum by (pod) ({query}\n) unless on (pod) vector(1))");
        let types = format!(
            "(group by (pod,instance_type) ({}\n) unless on (pod) vector(1) unless on (instance_type) vector(1))",
            self.types
        );
        [summed(&self.requests), summed(&self.cpu), types]
    }
}
