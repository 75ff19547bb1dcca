//! A simulated week of real arrivals, traffic and prices through `replay cluster`. Prints Markdown. Not part of CI.
//!
//! ```text
//! cargo run -p spotwright-tests --example week -- [--seeds 1,2] [--days 7] [--keep FOLDER] [ROW…]
//! ```
//!
//! The Deployments are those of the day at its peak, each under a HorizontalPodAutoscaler. The Jobs are a sample of
//! Azure's VMs, each with the middle of its lifetime's bin.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Parser;
use serde::Deserialize;
use serde_json::{Value, json};
use spotwright_tests::day::Day;
use spotwright_tests::figures::header;
use spotwright_tests::paper::ireland_offers;
use spotwright_tests::{Json, Run, csv_rows, flag, shared_data, spotwright};

const TRACES: [&str; 3] = ["nasa_http_1995_07", "worldcup98_0524_0626", "twitter_stream_2021_a"];
const LOAD: f64 = 2.5;
/// One of this many of Azure's batches is taken.
const SAMPLE: u64 = 50;

/// Each with the most vCPUs of a node, how many times the load it has, and its flags.
const ROWS: [(&str, Option<u32>, u64, &str); 17] = [
    ("any", None, 1, "--fresh-plans"),
    ("no-packing", None, 1, "--strategy spotwright --without packing"),
    ("no-rebalancing", None, 1, "--strategy spotwright --without rebalancing"),
    ("no-pool-share", None, 1, "--strategy spotwright --max-pool-share 1"),
    ("no-risk", None, 1, "--strategy spotwright --availability-weight 0"),
    ("twice-risk", None, 1, "--strategy spotwright --availability-weight 2"),
    ("three-times-risk", None, 1, "--strategy spotwright --availability-weight 3 --fresh-plans"),
    ("four-times-risk", None, 1, "--strategy spotwright --availability-weight 4"),
    ("no-speed", None, 1, "--strategy spotwright --without speed"),
    ("forecasts", None, 1, "--strategy spotwright --forecasts"),
    ("spot-sizes", Some(192), 1, ""),
    ("small", Some(32), 1, "--fresh-plans"),
    ("small-no-risk", Some(32), 1, "--strategy spotwright --availability-weight 0"),
    ("half-speed", None, 1, "--real-speed-up 50"),
    ("many-nodes", Some(8), 1, ""),
    ("ten-times", Some(8), 10, ""),
    ("ten-times-longer-search", Some(8), 10, "--strategy spotwright --timeout 300ms"),
];

#[derive(Parser)]
struct Args {
    /// Each draws the Deployments, the sample of Jobs and the interruptions
    #[arg(long, default_value = "1", value_delimiter = ',')]
    seeds: Vec<u64>,
    #[arg(long, default_value = "7")]
    days: String,
    /// Write the inputs here, and keep them
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
    /// The rows to run [default: all]
    rows: Vec<String>,
}

#[derive(Deserialize)]
struct Arrival {
    start_s: u64,
    batch: u64,
    vcpus: f64,
    memory_gb: f64,
    life_min_s: f64,
    life_max_s: f64,
}

fn main() {
    let (args, scratch) = (Args::parse(), tempfile::tempdir().expect("there is a scratch folder"));
    let folder = args.keep.as_deref().unwrap_or(scratch.path());
    header(
        "Row | Seed | Strategy | Bill | Nodes | Pods restarted | Pods interrupted, expected | Pod-hours waited | SLO misses | Time with a pool over 40% | Seconds",
    );
    let rows = ROWS
        .iter()
        .filter(|(row, ..)| args.rows.is_empty() || args.rows.iter().any(|own| own == row));
    let runs = rows.flat_map(|row| args.seeds.iter().map(|seed| (*row, *seed)));
    for ((row, most_vcpus, times, flags), seed) in runs {
        let mut replay = spotwright();
        replay.words(&format!("replay cluster -o json --seed {seed} --days {} {flags}", args.days));
        replay.arg(write(folder, "cluster.json", manifests(seed, most_vcpus, times).to_string()));
        replay.arg(flag("jobs", write(folder, "jobs.csv", jobs(seed, most_vcpus, times))));
        replay.args(TRACES.map(|name| flag("traffic", shared_data(&format!("traces/{name}.csv")))));
        replay.arg(flag("market", ireland_offers()));
        replay.arg(flag("prices", shared_data("market/prices/aws_spot_daily_eu-west-1.csv.gz")));
        let began = Instant::now();
        let (result, seconds) = (replay.json(), began.elapsed().as_secs());
        for own in result["strategies"].as_array().expect("it is a list") {
            let samples = own["samples"].as_array().expect("it is a list");
            println!(
                "| {row} | {seed} | {} | ${:.0} | {:.0} | {} | {:.1} | {:.0} | {:.2}% | {:.0}% | {seconds} |",
                own["name"].as_str().unwrap_or_default(),
                own["costUsd"].number(),
                samples.iter().map(|sample| sample["nodes"].number()).sum::<f64>()
                    / samples.len() as f64,
                own["podsRestarted"],
                own["expectedPodsInterrupted"].number(),
                own["podWaitSeconds"].number() / 3600.0,
                own["sloMissShare"].number() * 100.0,
                100.0
                    * samples
                        .iter()
                        .filter(|sample| sample["largestPoolShare"].number() > 0.4)
                        .count() as f64
                    / samples.len() as f64,
            );
            if let Some(plans) = own["freshPlansUsd"].as_array() {
                let cost: f64 = plans.iter().map(Json::number).sum();
                println!("| {row} | {seed} | a fresh plan every hour | ${cost:.0} | | | | | | | |");
            }
        }
    }
}

fn write(folder: &Path, name: &str, text: String) -> PathBuf {
    fs::write(folder.join(name), text).expect("the folder is writable");
    folder.join(name)
}

/// The Deployments of `times` days, each day's in a namespace of its own.
fn manifests(seed: u64, most_vcpus: Option<u32>, times: u64) -> Value {
    let mut items = Vec::from(spotwright_tests::cluster::objects::daemon_sets());
    items.push(Day::node_pool_of(most_vcpus));
    for number in 0..times {
        let day = Day::new(seed + 1000 * number);
        let autoscalers = day.replicas(LOAD).map(|(name, replicas)| {
            let cpu = json!({"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}});
            json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name},
                "spec": {"scaleTargetRef": {"kind": "Deployment", "name": name}, "minReplicas": 2,
                    "maxReplicas": 6 * replicas, "metrics": [{"type": "Resource", "resource": cpu}]}})
        });
        for mut object in
            [day.deployments(LOAD), day.disruption_budgets(), autoscalers.collect()].concat()
        {
            object["metadata"]["namespace"] = json!(format!("team-{number}"));
            items.push(object);
        }
    }
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// The trace is shorter than a week, so it then begins again. A VM of over half the largest node runs as several pods.
fn jobs(seed: u64, most_vcpus: Option<u32>, times: u64) -> String {
    let arrivals: Vec<Arrival> = csv_rows(&shared_data("traces/azure2017_vm_arrivals_5d.csv.gz"));
    let length = arrivals.iter().map(|own| own.start_s).max().unwrap_or(0) + 300;
    let mut text = String::from("start_s,duration_s,vcpus,memory_gib\n");
    for own in arrivals.iter().filter(|own| (own.batch + seed) % SAMPLE < times) {
        let duration = f64::midpoint(own.life_min_s, own.life_max_s).max(300.0);
        let pods = most_vcpus.map_or(1.0, |most| (2.0 * own.vcpus / f64::from(most)).ceil());
        let (vcpus, memory) = (own.vcpus / pods, own.memory_gb / pods);
        for start in [own.start_s, own.start_s + length].into_iter().filter(|at| *at < 7 * 86_400) {
            text += &format!("{start},{duration},{vcpus},{memory}\n").repeat(pods as usize);
        }
    }
    text
}
