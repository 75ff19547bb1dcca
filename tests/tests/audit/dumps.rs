use serde_json::{Value, json};
use spotwright_optimizer::label;
use spotwright_tests::{Json, Run, Server, browser_tests, flag, paper, shared_data};

use crate::{audit, dump, example, option, sum};

#[track_caller]
fn assert_close(a: f64, b: f64) {
    assert!((a - b).abs() < 1e-6, "{a} and {b}");
}

/// What must hold of any audit without commitments.
fn assert_consistent(audit: &Value) {
    let [today, proposed] = ["today", "proposed"].map(|bill| audit[bill]["hourlyCostUsd"].number());
    let deleted = |node: &&Value| audit["delete"].items().contains(&node["name"]);
    let freed: f64 = audit["nodes"]
        .items()
        .iter()
        .filter(deleted)
        .map(|node| node["hourlyPriceUsd"].number())
        .sum();
    assert_close(today, sum(&audit["nodes"], "hourlyPriceUsd"));
    assert_close(proposed, today - freed + sum(&audit["launch"], "hourlyPriceUsd"));
    for parts in ["savings", "changes"] {
        assert_close(sum(&audit[parts], "hourlySavingUsd"), today - proposed);
    }
    for owners in ["nodePools", "namespaces", "workloads"] {
        assert_close(sum(&audit[owners], "hourlyCostUsd"), today);
        assert_close(sum(&audit[owners], "proposedHourlyCostUsd"), proposed);
    }
    assert_eq!(sum(&audit["changes"], "pods") as usize, audit["moves"].items().len());
    for row in audit["blocked"].items() {
        assert!(!audit["delete"].items().contains(&row["node"]), "{row}");
    }
}

#[test]
fn the_example_saves_and_names_what_blocks_more() {
    let audit = audit("--example -o json --timeout=3s").json();
    assert_consistent(&audit);
    assert!(
        audit["proposed"]["hourlyCostUsd"].number()
            < 0.8 * audit["today"]["hourlyCostUsd"].number()
    );
    let blocked = |node: &str, words: &str| {
        audit["blocked"]
            .items()
            .iter()
            .any(|row| row["node"] == node && row["reason"].text().contains(words))
    };
    assert!(
        blocked("node-04", "PodDisruptionBudget payments/ledger")
            && blocked("node-14", "do-not-disrupt")
    );
    assert!(blocked("node-01", "no NodePool"));
    let unblock = audit["blocked"].items().iter().filter(|row| row["option"] == "unblock");
    assert_close(
        sum(&unblock.cloned().collect(), "hourlySavingUsd"),
        option(&audit, "unblock")["hourlySavingUsd"].number(),
    );
    assert!(option(&audit, "unblock")["hourlySavingUsd"].number() > 0.1);

    assert_eq!(audit["today"]["singleReplicasOnSpot"], json!(["tools/Deployment/status-page"]));
    assert!(!audit["proposed"]["singleReplicasOnSpot"].to_string().contains("fraud-check"));
    assert!(option(&audit, "arm64")["images"].items().contains(&json!("example/storefront:1")));
    // An HPA scales the storefront on CPU, so only its memory is lowered.
    let patches = option(&audit, "right-size")["patches"].items();
    let storefront =
        patches.iter().find(|patch| patch["workload"] == "shop/Deployment/storefront").unwrap();
    assert!(
        storefront["patch"].text().contains(r#"{"requests":{"memory":"1200Mi"}}"#),
        "{storefront}"
    );
}

#[test]
fn nothing_moves_in_a_node_pool_that_allows_no_consolidation() {
    for disruption in [
        json!({"consolidationPolicy": "WhenEmpty"}),
        json!({"consolidateAfter": "Never"}),
        json!({"budgets": [{"nodes": "0"}]}),
    ] {
        let mut items = example();
        items[0]["spec"]["disruption"] = disruption;
        let audit =
            audit("dump.json -o json --timeout=200ms").current_dir(dump(&items).folder()).json();
        assert_eq!((&audit["delete"], &audit["monthlySavingUsd"]), (&json!([]), &json!(0.0)));
        assert!(audit["blocked"].to_string().contains("NodePool general has"));
    }
}

#[test]
fn an_unpriced_node_stays_and_a_commitment_is_in_both_bills() {
    let mut items = example();
    items[3]["metadata"]["labels"][label::INSTANCE_TYPE] = json!("x99.huge");
    let files = dump(&items);
    let plan = json!({"name": "all", "hourlySpend": 50, "percentOff": 30});
    files.write("policy.json", json!({"apiVersion": "spotwright.io/v1alpha1", "kind": "SpotPolicy", "spec": {"commitments": [plan]}}).to_string());
    let audit = audit("dump.json -o json --policy=policy.json --timeout=500ms")
        .current_dir(files.folder())
        .json();
    assert_eq!(audit["today"]["unpricedNodes"], 1);
    assert!(
        !audit["delete"].to_string().contains("node-03")
            && audit["warnings"].to_string().contains("node-03")
    );
    let [today, proposed] = ["today", "proposed"].map(|bill| audit[bill]["hourlyCostUsd"].number());
    assert!(50.0 - 1e-6 <= proposed && proposed <= today, "{proposed} and {today}");
    assert_close(sum(&audit["savings"], "hourlySavingUsd"), today - proposed);
}

#[test]
fn a_dump_that_lacks_a_kind_says_what_follows_and_how_to_get_it() {
    for (kind, code) in [("Node", 2), ("Pod", 2), ("NodePool", 0)] {
        let mut items = example();
        items.retain(|item| item["kind"] != kind);
        let run = audit("dump.json --timeout=200ms").current_dir(dump(&items).folder()).exits(code);
        assert!(
            run.stderr.contains(&format!("has no {kind}s"))
                && run.stderr.contains("kubectl get nodes,pods,"),
            "{}",
            run.stderr
        );
        assert!(!run.stderr.to_lowercase().contains("secret"));
    }
    let elsewhere: Value = serde_json::from_str(
        &json!(example())
            .to_string()
            .replace("us-east-1", "eu-central-1")
            .replace("use1-", "euc1-"),
    )
    .unwrap();
    let files = dump(elsewhere.items());
    audit("dump.json")
        .current_dir(files.folder())
        .refuses("market fetch --public --region eu-central-1");
}

#[test]
fn names_stay_text_and_no_output_repeats_an_environment() {
    let markup = "<img src=x onerror=alert(1)>";
    let mut items = example();
    for pod in items.iter_mut().filter(|item| item["kind"] == "Pod") {
        pod["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter2"}]);
        pod["spec"]["containers"][0]["image"] = json!(markup);
    }
    items.iter_mut().find(|item| item["metadata"]["name"] == "nightly-export-7d9c-1").unwrap()["metadata"]
        ["name"] = json!(markup);
    let files = dump(&items);
    for format in ["table", "json", "markdown", "html"] {
        let run =
            audit("dump.json --timeout=500ms -o").arg(format).current_dir(files.folder()).exits(0);
        assert!(!(run.stdout.clone() + &run.stderr).contains("hunter2"), "{format}");
        assert!(run.stdout.contains("2026-07-20"), "{format} gives the prices' date");
        files.write(&format!("audit.{format}"), run.stdout);
    }
    assert!(files.read("audit.markdown").contains("data/&lt;img src"));
    browser_tests("audit.test.js", &[("PAGE", &files.path("audit.html"))]);
}

#[test]
fn a_server_answers_the_same_question() {
    let server = Server::start(&[]);
    let body = json!({"manifests": json!({"kind": "List", "items": example()}).to_string(), "timeoutSeconds": 0.5});
    let reply: Value = serde_json::from_str(
        &server.grpcurl(&["-plaintext"], "spotwright.v1.Optimizer/Audit", &body).stdout,
    )
    .unwrap();
    let here = audit("--example -o json --timeout=200ms").json();
    assert_eq!(reply["today"]["hourlyCostUsd"], here["today"]["hourlyCostUsd"]);
    assert_consistent(
        &audit("--example -o json --timeout=500ms --server").arg(server.address()).json(),
    );
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_cluster_of_117_nodes_saves_over_38_percent() {
    let files = ["dump", "vpa"]
        .map(|part| shared_data(&format!("clusters/made_up_117_nodes_{part}.json.gz")));
    let audit = audit("-o json --timeout=5s")
        .args(files)
        .arg(flag("market", paper::ireland_offers()))
        .json();
    assert_consistent(&audit);
    let (today, proposed) = (&audit["today"], &audit["proposed"]);
    assert_eq!(
        format!(
            "{:.2} {} {}",
            today["hourlyCostUsd"].number(),
            today["nodes"],
            today["unpricedNodes"]
        ),
        "54.85 117 4"
    );
    assert!(proposed["hourlyCostUsd"].number() <= 0.62 * 54.85, "{proposed}");
    let held: std::collections::BTreeSet<_> =
        audit["blocked"].items().iter().map(|row| row["node"].text()).collect();
    assert_eq!(held.iter().filter(|node| !node.is_empty()).count(), 39);
    assert!(option(&audit, "right-size")["hourlySavingUsd"].number() > 1.0);
}
