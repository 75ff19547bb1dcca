//! Tells custom resources whose pods an operator creates from those that have no pods.

use crate::manifests::document::Field;
use crate::manifests::object::Object;

/// Kinds that run pods even when their spec shows no sign of it.
const KINDS: [(&str, &[&str]); 25] = [
    ("acid.zalan.do", &["postgresql"]),
    ("agent.k8s.elastic.co", &["Agent"]),
    ("apm.k8s.elastic.co", &["ApmServer"]),
    ("argoproj.io", &["Application", "ApplicationSet", "CronWorkflow", "Rollout", "Workflow"]),
    ("beat.k8s.elastic.co", &["Beat"]),
    ("ceph.rook.io", &["CephCluster"]),
    ("elasticsearch.k8s.elastic.co", &["Elasticsearch"]),
    ("enterprisesearch.k8s.elastic.co", &["EnterpriseSearch"]),
    ("grafana.integreatly.org", &["Grafana"]),
    ("helm.cattle.io", &["HelmChart"]),
    ("helm.toolkit.fluxcd.io", &["HelmRelease"]),
    ("install.istio.io", &["IstioOperator"]),
    ("kafka.strimzi.io", &["Kafka", "KafkaConnect", "KafkaNodePool"]),
    ("kibana.k8s.elastic.co", &["Kibana"]),
    ("kubevirt.io", &["VirtualMachine", "VirtualMachineInstance"]),
    ("logstash.k8s.elastic.co", &["Logstash"]),
    ("maps.k8s.elastic.co", &["ElasticMapsServer"]),
    ("monitoring.coreos.com", &["Alertmanager", "Prometheus", "PrometheusAgent", "ThanosRuler"]),
    ("mongodbcommunity.mongodb.com", &["MongoDBCommunity"]),
    ("opentelemetry.io", &["OpenTelemetryCollector"]),
    ("postgresql.cnpg.io", &["Cluster", "Pooler"]),
    ("rabbitmq.com", &["RabbitmqCluster"]),
    ("serving.kserve.io", &["InferenceService"]),
    ("sparkoperator.k8s.io", &["ScheduledSparkApplication", "SparkApplication"]),
    ("tekton.dev", &["PipelineRun", "TaskRun"]),
];

/// Groups whose objects describe or patch pods without running any.
const PODLESS_GROUPS: [&str; 12] = [
    "apiextensions.k8s.io",
    "autoscaling.k8s.io",
    "aws.crossplane.io",
    "caching.internal.knative.dev",
    "cert-manager.io",
    "gatekeeper.sh",
    "image.toolkit.fluxcd.io",
    "kustomize.config.k8s.io",
    "kyverno.io",
    "services.k8s.aws",
    "spotwright.io",
    "upbound.io",
];

/// What operators call a number of pods, in lower case.
const COUNTS: [&str; 17] = [
    "clustersize",
    "count",
    "executors",
    "instances",
    "maxreplicas",
    "members",
    "minreplicas",
    "nodecount",
    "nodes",
    "numberofinstances",
    "parallelism",
    "replicascount",
    "servers",
    "shards",
    "shardscount",
    "size",
    "workers",
];
/// Kinds whose counts are of a topic's or a stream's copies, or of measurements.
const PODLESS_KINDS: [&str; 5] =
    ["AnalysisTemplate", "ClusterAnalysisTemplate", "KafkaTopic", "Stream", "Topic"];

/// Whether an object of a kind that is not read probably leads to pods.
pub(super) fn creates_pods(object: Object) -> bool {
    let Some(group) = object.group.filter(|group| group.contains('.')) else { return false };
    KINDS.iter().any(|(known, kinds)| *known == group && kinds.contains(&object.kind))
        || (!PODLESS_GROUPS.iter().any(|podless| group.ends_with(podless))
            && !PODLESS_KINDS.contains(&object.kind)
            && mentions_pods(object.root.get("spec")))
}

fn mentions_pods(field: Field) -> bool {
    let name = field.name.to_ascii_lowercase();
    let is_count = || field.scalar().is_some_and(|text| text.parse::<u16>().is_ok_and(|n| n > 0));
    let is_sign = match name.as_str() {
        "containers" => field.is_list(),
        "podtemplate" | "podspec" => field.is_map(),
        "replicas" | "image" => field.scalar().is_some(),
        "resources" => field.at("requests.cpu").exists(),
        name => {
            (COUNTS.contains(&name) || name.ends_with("replicas") || name.ends_with("replicacount"))
                && is_count()
        }
    };
    is_sign || field.entries().chain(field.items()).any(mentions_pods)
}
