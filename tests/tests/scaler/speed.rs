//! `spotwright speed` on a real Prometheus that holds three hours of made-up series.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};
use spotwright_tests::cluster::Prometheus;
use spotwright_tests::cluster::objects::{deployment, with_pod_annotations};
use spotwright_tests::{Json, Run, Scratch, flag, small_offers, spotwright};

const MINUTES: i64 = 180;
/// Each pod's type, the minute of its start, its requests a second and the CPU seconds that each takes.
/// By the market's scores, c7a is twice as fast as m5a.
const PODS: [(&str, i64, f64, f64); 4] = [
    ("m5a.xlarge", 0, 10.0, 0.022),
    ("c7a.xlarge", 30, 30.0, 0.020),
    ("c7a.4xlarge", 30, 5.0, 0.020),
    ("c6in.xlarge", 150, 10.0, 0.001),
];

/// The Deployment `web` in four namespaces, each named for what tells its pods' instance types.
fn history() -> String {
    let (start, mut metrics) = (chrono::Utc::now().timestamp() - 60 * MINUTES, BTreeMap::new());
    for source in ["karpenter", "kube-state", "cadvisor", "nothing"] {
        for ((instance_type, from, rate, cost), letter) in PODS.into_iter().zip("bcdf".chars()) {
            let (pod, node) = (format!("web-5d4f8b7c9-x7k2{letter}"), format!("{source}-{letter}"));
            let mut add = |metric: &'static str, labels: String, rise: f64| {
                let text: &mut String = metrics.entry(metric).or_default();
                for minute in from..MINUTES {
                    let (value, at) =
                        (1.0 + rise * 60.0 * (minute - from) as f64, start + 60 * minute);
                    writeln!(text, "{metric}{{{labels}}} {value} {at}").unwrap();
                }
            };
            let own = format!(r#"namespace="{source}",pod="{pod}""#);
            let to =
                format!(r#"destination_workload_namespace="{source}",destination_workload="web""#);
            add("istio_requests_total", format!(r#"reporter="destination",{to},{own}"#), rate);
            let mut container = format!(r#"{own},container="app""#);
            match source {
                "karpenter" => {
                    let labels =
                        format!(r#"exported_namespace="{source}",name="{pod}",pod="karpenter-0""#);
                    add(
                        "karpenter_pods_state",
                        format!(r#"{labels},instance_type="{instance_type}""#),
                        0.0,
                    );
                }
                "kube-state" => {
                    add("kube_pod_info", format!(r#"{own},node="{node}""#), 0.0);
                    let label =
                        format!(r#"label_node_kubernetes_io_instance_type="{instance_type}""#);
                    add("kube_node_labels", format!(r#"node="{node}",{label}"#), 0.0);
                }
                "cadvisor" => {
                    container += &format!(r#",node_kubernetes_io_instance_type="{instance_type}""#)
                }
                _ => {}
            }
            add("container_cpu_usage_seconds_total", container, rate * cost);
        }
    }
    metrics.into_values().collect()
}

/// The family that `plan` buys for pods whose speed counts.
fn planned(annotations: &Value) -> String {
    let web = with_pod_annotations(deployment("web", 4, "3", "1Gi"), annotations.clone());
    let folder = Scratch::with(&[("web.json", &web.to_string())]);
    let mut plan = spotwright();
    plan.words("plan -ojson --objective=work-per-dollar --max-pool-share=1 --exclude=c6*");
    let plan = plan.arg(flag("market", small_offers())).arg(folder.folder()).json();
    plan["nodes"][0]["instanceType"].text().split('.').next().unwrap().into()
}

#[test]
fn speed_is_measured_beside_the_scores_and_its_annotation_changes_the_plan() {
    let prometheus = Prometheus::with_history(&history());
    let speed = |words: &str| {
        let mut speed = spotwright();
        speed.arg("speed").words(words).args([prometheus.flag(), flag("market", small_offers())]);
        speed
    };
    let annotations = json!({"spotwright.io/speed": "c7a=1.1,m5a=1"});
    for source in ["karpenter", "kube-state", "cadvisor"] {
        let report = speed(&format!("{source}/web -ojson")).json();
        assert_eq!(report["annotations"], annotations, "{report}");
        let [m5a, c7a, c6in] = report["families"].items() else { panic!("{report}") };
        assert!((m5a["cpuSecondsPerRequest"].number() - 0.022).abs() < 1e-6, "{m5a}");
        assert!((c7a["predicted"].number() - 2.0).abs() < 1e-6, "{c7a}");
        assert_eq!([&c7a["basis"], &c6in["basis"]], ["side-by-side", "too-little-data"]);
    }
    assert_eq!([planned(&json!({})), planned(&annotations)], ["c7a", "m5a"]);

    let table = speed("karpenter/web").succeeds();
    println!("{table}");
    let c7a = table.lines().find(|line| line.trim().starts_with("c7a")).unwrap();
    assert!(["20.00", "1.10", "2.00"].iter().all(|figure| c7a.contains(figure)), "{table}");
    assert!(table.contains(r#"spotwright.io/speed: "c7a=1.1,m5a=1""#), "{table}");

    let untyped = speed("nothing/web").succeeds();
    assert!(untyped.contains("too little data") && untyped.contains("--types-query"), "{untyped}");
    assert!(!untyped.contains("--cpu-query") && !untyped.contains("spotwright.io"), "{untyped}");
    let summed = speed("cadvisor/web").arg("--requests-query=vector(5) # no pod").succeeds();
    assert!(summed.contains("--requests-query"), "{summed}");
    assert!(speed("a\"}/b\\").succeeds().contains("too little data"));
    speed("web").refuses("NAMESPACE/NAME");
    speed("cadvisor/web --range=1y").refuses("31d");
    assert!(speed("cadvisor/web --cpu-query=sum(").exits(1).stderr.contains("refused the query"));
}
