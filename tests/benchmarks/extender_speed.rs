//! How long the extender takes to answer for 1,000 nodes, fed by a real API server and Prometheus.
//!
//! ```sh
//! cargo build --release -p spotwright
//! SPOTWRIGHT_BINARY=target/release/spotwright cargo run -p spotwright-tests --example extender_speed
//! ```
//!
//! Times are round trips over loopback, on one connection as kube-scheduler keeps it. The exit code
//! is 1 if the two calls for a pod, by node names, take over 10 ms together at the median.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_tests::cluster::loads::{Loads, node_at};
use spotwright_tests::cluster::{
    Api, Chart, ControlPlane, Prometheus, free_port, objects, wait_until,
};
use spotwright_tests::figures::header;

const NODES: u32 = 1000;
const PODS_PER_NODE: u32 = 5;
const CALLS: usize = 500;
const TARGET_MS: f64 = 10.0;

fn main() -> ExitCode {
    let prometheus = Prometheus::scraping_every(Duration::from_secs(5));
    let (loads, cluster) = (Loads::exported_to(&prometheus), ControlPlane::start());
    let nodes = populate(&cluster, &loads);
    Chart::install(&cluster, &[]);
    let port = free_port();
    let replica = cluster.serve_with("spotwright-0", |serve| {
        serve.args(["--placement=act", "--placement-interval=10s", &prometheus.flag()]);
        serve.arg(format!("--extender=127.0.0.1:{port}"))
    });
    wait_until("every node to be measured", || {
        replica.metric("spotwright_placement_nodes", r#""measured""#) == f64::from(NODES)
    });

    let stream = TcpStream::connect(("127.0.0.1", port)).expect("the extender listens");
    stream.set_nodelay(true).expect("the socket is open");
    let mut stream = BufReader::new(stream);
    let names: Vec<_> = nodes.iter().map(objects::name).collect();
    let forms = [
        ("names", json!({"NodeNames": names})),
        ("whole nodes", json!({"Nodes": {"items": nodes}})),
    ];
    header("Sent | Call | Median ms | p99 ms");
    let [by_names, _] = forms.map(|(form, mut call)| {
        call["Pod"] = pod("next");
        call["Pod"]["metadata"]["annotations"] =
            json!({"placement.spotwright.io/io-heavy": "true"});
        let body = call.to_string();
        let filtered: Value =
            serde_json::from_slice(&post(&mut stream, "filter", &body)).expect("JSON");
        let skipped = filtered["FailedNodes"].as_object().map_or(0, serde_json::Map::len);
        assert!(
            (100..500).contains(&skipped),
            "it skipped {skipped} nodes, so it did not judge them"
        );
        ["filter", "prioritize"].map(|verb| {
            let time = |_| {
                let started = Instant::now();
                post(&mut stream, verb, &body);
                started.elapsed().as_secs_f64() * 1000.0
            };
            let mut times: Vec<_> = (0..CALLS).map(time).collect();
            times.sort_by(f64::total_cmp);
            let (median, p99) = (times[CALLS / 2], times[CALLS * 99 / 100]);
            println!("| {form} | {verb} | {median:.2} | {p99:.2} |");
            median
        })
    });
    ExitCode::from(u8::from(by_names.iter().sum::<f64>() > TARGET_MS))
}

/// Nodes at any load, with their pods. A tenth have an OSD, and half of those are slow.
fn populate(cluster: &ControlPlane, loads: &Loads) -> Vec<Value> {
    let (mut rng, mut nodes, mut pods) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
    for n in 0..NODES {
        let (high, low) = (n / 250, n % 250);
        let (name, address) =
            (format!("ip-10-0-{high}-{low}.ec2.internal"), format!("10.0.{high}.{low}"));
        nodes.push(node_at(&address, &name, 16));
        loads.set_node(&address, rng.f64(), 0.0);
        if n % 10 == 0 {
            loads.set_osd(n, &name, if n % 20 == 0 { 0.2 } else { 0.002 });
        }
        for pod_name in (0..PODS_PER_NODE).map(|k| format!("pod-{n}-{k}")) {
            loads.set_pod(&pod_name, rng.f64(), 100.0);
            let mut pod = pod(&pod_name);
            pod["spec"]["nodeName"] = json!(name);
            pods.push(pod);
        }
    }
    let nodes = cluster.api().create_all(Api::NODES, nodes);
    cluster.api().create_all(Api::PODS, pods);
    nodes
}

fn pod(name: &str) -> Value {
    let mut pod = objects::deployment("main", 1, "100m", "128Mi")["spec"]["template"].take();
    pod["metadata"] = json!({"name": name, "namespace": "default"});
    pod
}

fn post(stream: &mut BufReader<TcpStream>, verb: &str, body: &str) -> Vec<u8> {
    let head =
        format!("POST /{verb} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}", body.len());
    stream.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes()).expect("it reads");
    let head: Vec<_> =
        stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    assert_eq!(head[0], "HTTP/1.1 200 OK");
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut reply = vec![0; length.expect("the reply has a length")];
    stream.read_exact(&mut reply).expect("it answers");
    reply
}
