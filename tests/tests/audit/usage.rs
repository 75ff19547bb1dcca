//! Right-sizing from a real Prometheus.

use std::fmt::Write;

use chrono::Utc;
use spotwright_tests::cluster::Prometheus;
use spotwright_tests::{Json, Run};

use crate::{audit, option};

#[test]
fn requests_follow_the_p95_of_cpu_and_the_peak_of_memory_where_there_is_history() {
    let (now, mut history) = (Utc::now().timestamp(), [String::new(), String::new()]);
    // A pod of the cart that has ended, and one of the indexer that is three hours old.
    for (namespace, pod, hours) in
        [("shop", "cart-5b6c-x7k2p", 50), ("search", "indexer-7d9c-1", 3)]
    {
        let (labels, mut seconds) =
            (format!(r#"{{namespace="{namespace}",pod="{pod}",container="main"}}"#), 0.0);
        for step in 0..hours * 15 {
            let (at, is_spike) = (now - hours * 3600 + step * 240, step == 20);
            seconds += 240.0 * if is_spike { 0.5 } else { 0.125 };
            writeln!(history[0], "container_cpu_usage_seconds_total{labels} {seconds} {at}")
                .unwrap();
            writeln!(
                history[1],
                "container_memory_working_set_bytes{labels} {} {at}",
                if is_spike { 400 << 20 } else { 100 << 20 }
            )
            .unwrap();
        }
    }
    let prometheus = Prometheus::with_history(&history.concat());
    let audit = audit("--example -o json --timeout=200ms").arg(prometheus.flag()).json();
    let option = option(&audit, "right-size");
    let patch = |workload: &str| {
        option["patches"].items().iter().find(|patch| patch["workload"] == workload)
    };
    let cart = patch("shop/Deployment/cart").unwrap()["command"].text();
    assert!(cart.starts_with("kubectl patch deployment cart -n shop -p "), "{cart}");
    assert!(cart.contains(r#"{"cpu":"125m","memory":"460Mi"}"#), "{cart}");
    assert!(patch("search/Deployment/indexer").is_none());
    assert!(option["summary"].text().contains("too little history: 2 requests"), "{option}");
}
