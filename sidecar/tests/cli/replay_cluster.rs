//! `replay cluster`, on clusters small enough to work out by hand.

use serde_json::{Value, json};

use crate::sandbox::{OFFERS, Sandbox, deployment};

const REPLAY: &str = "replay cluster cluster.yaml --market offers.csv --timeout 1s";
const POOL: &str = "---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {template: {spec: {requirements: [
  {key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}}
";
const AUTOSCALER: &str = "---
{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {maxReplicas: 40,
  targetCPUUtilizationPercentage: 50, scaleTargetRef: {kind: Deployment, name: web}}}
";
const JOBS: &str = "start_s,duration_s,vcpus,memory_gib\n0,7200,3,1\n";
const RISE: &str =
    "instance_type,date,usd_per_hour\nm5a.xlarge,2026-01-01,1\nm5a.xlarge,2026-01-02,3\n";

fn sandbox(objects: &[&str]) -> Sandbox {
    Sandbox::with("cluster.yaml", objects.concat())
}

fn strategies(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    let run = sandbox.run(&format!("{REPLAY} -o json {flags}"));
    assert_eq!(run.code, 0, "{run:?}");
    serde_json::from_str::<Value>(&run.stdout).unwrap()["strategies"].as_array().unwrap().clone()
}

fn series(strategy: &Value, figure: &str) -> Vec<f64> {
    strategy["samples"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sample| sample[figure].as_f64().unwrap())
        .collect()
}

/// Three times the load for the second of three hours.
fn traffic() -> String {
    let row = |minute: u32| {
        format!(
            "2026-01-01T{:02}:{:02}:00Z,{}\n",
            minute / 60,
            minute % 60,
            if minute / 60 == 1 { 300 } else { 100 }
        )
    };
    format!("timestamp,requests\n{}", String::from_iter((0..180).map(row)))
}

#[test]
fn a_steady_cluster_pays_its_nodes_prices_and_restarts_nothing() {
    let all = strategies(&sandbox(&[POOL, &deployment("web", 4, "3")]), "--days 0.25");
    assert_eq!(
        Vec::from_iter(all.iter().map(|own| &own["name"])),
        ["karpenter", "karpenter-balanced", "spotwright"]
    );
    for own in &all {
        let hourly = series(own, "hourlyCostUsd");
        assert!(hourly[0] > 0.0 && hourly.len() == 72, "{own}");
        assert!((own["costUsd"].as_f64().unwrap() - 6.0 * hourly[0]).abs() < 1e-6, "{own}");
        // Four pods wait for one boot.
        assert_eq!([&own["podsRestarted"], &own["podWaitSeconds"]], [&json!(0), &json!(240.0)]);
    }
}

#[test]
fn replicas_follow_the_traffic_and_the_nodes_follow_them_down() {
    let sandbox = sandbox(&[POOL, &deployment("web", 10, "1"), AUTOSCALER]);
    sandbox.write("traffic.csv", traffic());
    let all = strategies(&sandbox, "--traffic traffic.csv --days 0.125 --real-speed-up 0");
    for own in &all {
        // The mean load takes ten pods, so the quiet hours take six and the busy one eighteen.
        let pods = series(own, "pods");
        assert!(
            (6.0..=7.0).contains(&pods[10]) && (17.0..=20.0).contains(&pods[22]) && pods[35] <= 7.0,
            "{pods:?}"
        );
        assert!(own["sloMissShare"].as_f64().unwrap() > 0.0);
    }
    let bill = series(&all[2], "hourlyCostUsd");
    assert!(bill[35] < 0.6 * bill[22], "{bill:?}");
}

#[test]
fn a_job_ends_sooner_on_a_faster_node_as_far_as_the_speed_is_real() {
    let sandbox = sandbox(&[POOL]);
    sandbox.write("jobs.csv", JOBS);
    let minutes = |flags: &str| {
        let own = strategies(
            &sandbox,
            &format!("--jobs jobs.csv --days 0.2 --strategy spotwright {flags}"),
        )
        .remove(0);
        assert_eq!(series(&own, "nodes").last(), Some(&0.0), "Karpenter removes the empty node");
        5.0 * series(&own, "pods").iter().sum::<f64>()
    };
    // The two types are a ninth faster and slower than their mean. Samples are five minutes apart.
    let flags = ["", "--real-speed-up 50", "--real-speed-up 0", "--without speed"];
    assert_eq!(flags.map(minutes), [105.0, 115.0, 120.0, 135.0]);
}

#[test]
fn a_price_that_rises_is_paid_by_karpenter_and_left_by_spotwright() {
    let sandbox = sandbox(&[POOL, &deployment("web", 2, "3")]);
    sandbox.write("prices.csv", RISE);
    let all =
        strategies(&sandbox, "--prices prices.csv --days 1.25 --strategy karpenter,spotwright");
    let rise = |own: &Value| {
        let hourly = series(own, "hourlyCostUsd");
        hourly[hourly.len() - 1] / hourly[0]
    };
    assert!(
        (rise(&all[0]) - 3.0).abs() < 1e-9 && (rise(&all[1]) - 1.1).abs() < 1e-9,
        "{} {}",
        rise(&all[0]),
        rise(&all[1])
    );
    assert_eq!([&all[0]["podsRestarted"], &all[1]["podsRestarted"]], [0, 2]);
    let flags = "--prices prices.csv --days 1.25 --strategy spotwright --without rebalancing";
    assert_eq!(
        series(&strategies(&sandbox, flags)[0], "hourlyCostUsd"),
        series(&all[0], "hourlyCostUsd")
    );
}

#[test]
fn only_balanced_replaces_a_spot_node_and_only_once_fifteen_types_are_cheaper() {
    let others = "m5 m5d m5n m5dn m5ad m6a m6i m6id m6in m7a m7i r5 r5a r6a r6i".split(' ');
    for (cheaper, restarts) in [(14, [0, 0]), (15, [0, 1])] {
        let sandbox = sandbox(&[POOL, &deployment("web", 1, "3")]);
        let row = |(family, price)| format!("{family}.xlarge,euw1-az1,{price},0.5,20000,50,3.0\n");
        let offers =
            others.clone().take(cheaper).map(|family| (family, 0.11)).chain([("m5a", 0.1)]);
        let header = OFFERS.lines().next().unwrap();
        sandbox.write("offers.csv", format!("{header}\n{}", String::from_iter(offers.map(row))));
        sandbox.write("prices.csv", RISE);
        let flags = "--prices prices.csv --days 1.25 --strategy karpenter,karpenter-balanced";
        let all = strategies(&sandbox, flags);
        assert_eq!([&all[0]["podsRestarted"], &all[1]["podsRestarted"]], restarts, "{cheaper}");
    }
}

#[test]
fn without_packing_the_waiting_pods_get_karpenters_nodes() {
    let sandbox = sandbox(&[POOL, &deployment("web", 10, "1"), AUTOSCALER]);
    let bill = |flags: &str| {
        let own = strategies(&sandbox, &format!("--days 0.02 --without rebalancing {flags}"));
        series(&own[0], "hourlyCostUsd")[0]
    };
    let karpenters = bill("--strategy karpenter");
    assert_ne!(bill("--strategy spotwright"), karpenters);
    assert_eq!(bill("--strategy spotwright --without packing"), karpenters);
}

#[test]
fn on_a_steady_ramp_forecasts_miss_fewer_requests_and_nodes_launched_ahead_cut_the_wait() {
    let sandbox = sandbox(&[POOL, &deployment("web", 10, "1"), AUTOSCALER]);
    let row = |minute: u32| {
        format!(
            "2026-01-01T{:02}:{:02}:00Z,{}\n",
            minute / 60,
            minute % 60,
            20 + 30 * (minute % 30)
        )
    };
    sandbox.write(
        "traffic.csv",
        format!("timestamp,requests\n{}", String::from_iter((0..360).map(row))),
    );
    let [plain, forecast, ahead] =
        ["", "--forecasts", "--forecasts --launch-ahead-budget 2"].map(|flag| {
            let flags = format!("--traffic traffic.csv --days 0.25 --strategy spotwright {flag}");
            let own = strategies(&sandbox, &flags).remove(0);
            ["sloMissShare", "podWaitSeconds"].map(|figure| own[figure].as_f64().unwrap())
        });
    assert!(forecast[0] < plain[0] && ahead[1] < forecast[1], "{plain:?} {forecast:?} {ahead:?}");
}

#[test]
fn a_dumps_pods_keep_their_ages_so_that_a_small_saving_is_taken_once_they_are_old() {
    let node = "---
{apiVersion: v1, kind: Node, metadata: {name: dear, labels: {karpenter.sh/nodepool: default, karpenter.sh/capacity-type: spot,
  node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: euw1-az1}},
  status: {allocatable: {cpu: 3900m, memory: 14Gi, pods: 58}}}
";
    let pod = |number: usize, created: &str| {
        format!(
            "---
{{apiVersion: v1, kind: Pod, metadata: {{name: web-{number}, creationTimestamp: '{created}',
  ownerReferences: [{{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}}]}},
  spec: {{nodeName: dear, containers: [{{name: web, resources: {{requests: {{cpu: '1'}}}}}}]}}}}
"
        )
    };
    let newest = "2026-06-02T00:00:00Z";
    for (created, restarts) in [("2026-06-01T00:00:00Z", 3), (newest, 0)] {
        let sandbox = sandbox(&[POOL, node, &pod(1, created), &pod(2, created), &pod(3, newest)]);
        let own = strategies(&sandbox, "--days 0.02 --strategy spotwright --spread-replicas=false");
        assert_eq!(own[0]["podsRestarted"], restarts, "{created}");
    }
}

#[test]
fn pods_beyond_the_budget_are_left_to_karpenter_and_those_that_fit_nowhere_are_named() {
    let sandbox = sandbox(&[POOL, &deployment("web", 2, "3"), &deployment("huge", 1, "900")]);
    let all = strategies(&sandbox, "--days 0.05 --budget 0.01");
    assert_eq!(all[2]["costUsd"], all[0]["costUsd"]);
    let told = sandbox.run(&format!("{REPLAY} --days 0.05")).stderr;
    assert!(told.contains("Spotwright: the bill leaves out 1 pod"), "{told}");
}

#[test]
fn a_measured_speed_replaces_the_benchmarks() {
    let measured = "    metadata: {annotations: {spotwright.io/speed: 'm5a=1,m6i=3'}}\n    spec:";
    let web = deployment("web", 10, "1").replace("    spec:", measured);
    let sandbox = sandbox(&[POOL, &web, AUTOSCALER]);
    sandbox.write("traffic.csv", traffic());
    let all = strategies(&sandbox, "--traffic traffic.csv --days 0.08");
    // Karpenter buys m5a, on which the same load takes three times the pods.
    let [slow, fast] = [&all[0], &all[2]].map(|own| series(own, "pods")[22]);
    assert!((2.4..3.6).contains(&(slow / fast)), "{slow} {fast}");
}

#[test]
fn the_page_draws_a_line_for_each_strategy_and_keeps_a_files_name_as_text() {
    let sandbox = sandbox(&[POOL, &deployment("web", 2, "1"), AUTOSCALER]);
    sandbox.write("<b>.csv", traffic());
    let page = sandbox.run(&format!("{REPLAY} --days 0.2 --traffic <b>.csv -o html")).stdout;
    assert_eq!(page.matches("<polyline").count(), 9);
    assert!(
        page.contains("simulated") && page.contains("&lt;b&gt;.csv is shorter than the replay"),
        "{page}"
    );
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let (pods, jobs) = (deployment("web", 2, "1"), "--jobs jobs.csv");
    for (objects, table, flags, cause) in [
        ([&*pods, ""], "", "", "no NodePools"),
        ([POOL, ""], "", "", "no pods"),
        ([POOL, &deployment("web", 200_000, "1")], "", "", "the limits of a replay"),
        ([POOL, &pods], "", "--days 400", "from 0.01 to 31"),
        ([POOL, ""], "start_s,vcpus,memory_gib\n0,1,1\n", jobs, "duration_s"),
        ([POOL, ""], "start_s,duration_s,vcpus,memory_gib\n0,-5,1,1\n", jobs, "jobs.csv:2"),
        ([POOL, ""], "start_s,duration_s,vcpus,memory_gib\n9000000,5,1,1\n", jobs, "no Job starts"),
    ] {
        let sandbox = sandbox(&objects);
        sandbox.write("jobs.csv", table);
        let run = sandbox.run(&format!("{REPLAY} {flags}"));
        assert!(run.code == 2 && run.stderr.contains(cause), "{cause}: {run:?}");
    }
}

#[test]
fn fresh_plans_cost_what_a_steady_cluster_pays() {
    let sandbox = sandbox(&[POOL, &deployment("web", 4, "3")]);
    let ours = &strategies(&sandbox, "--days 0.125 --strategy spotwright --fresh-plans")[0];
    let (paid, fresh) =
        (series(ours, "hourlyCostUsd")[0], ours["freshPlansUsd"].as_array().unwrap());
    assert!(
        fresh.len() == 3 && fresh.iter().all(|own| (own.as_f64().unwrap() - paid).abs() < 1e-6),
        "{ours}"
    );
    let run = sandbox.run(&format!("{REPLAY} --days 0.125 --fresh-plans"));
    assert!(
        run.stdout.contains(&format!("${:.2}, if moving pods took no time", 3.0 * paid)),
        "{run:?}"
    );
}
