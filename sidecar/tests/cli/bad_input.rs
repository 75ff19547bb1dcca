use crate::sandbox::{OFFERS, Sandbox, deployment};

#[track_caller]
fn refused(sandbox: &Sandbox, words: &str, cause: &str) {
    let run = sandbox.run(words).exits(2);
    assert_eq!(run.reports(cause).stdout, "");
}

#[test]
fn a_bad_manifest_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    let mistyped = deployment("web", 1, "1").replace(
        "  template:\n",
        "  template:\n    metadata: {annotations: {spotwright.io/prefer: netwrk}}\n",
    );
    for (text, cause) in [
        ("kind: Pod\nspec: [a\nb: c\n".into(), "bad.yaml:"),
        (deployment("web", 1, "2 cores"), "bad.yaml:14:"),
        (deployment("web", -1, "1"), "bad.yaml:7:"),
        (mistyped, "network"),
        (String::new(), "bad.yaml: the input is empty"),
        ("# nothing\n---\n".into(), "bad.yaml: the input is empty"),
    ] {
        sandbox.write("bad.yaml", text);
        refused(&sandbox, "plan bad.yaml --market offers.csv", cause);
        refused(&sandbox, "compare bad.yaml --market offers.csv", cause);
    }
}

#[test]
fn a_bad_price_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    for price in ["0", "NaN", "-0.11", "inf"] {
        sandbox.write("bad.csv", OFFERS.replace("0.11", price));
        refused(&sandbox, "plan web.yaml --market bad.csv", "bad.csv:3");
    }
}

#[test]
fn a_bad_flag_is_named() {
    let sandbox = Sandbox::new();
    for (flags, cause) in [
        ("--region mars-1", "mars-1"),
        ("--objective work", "budget"),
        ("--objective fast", "work-per-dollar"),
        ("--budget NaN", "--budget"),
        ("--budget -1", "--budget"),
        ("--max-pool-share 2", "max-pool-share"),
        ("--availability-weight nan", "availability-weight"),
        ("--unknown-cap -1", "unknown-cap"),
        ("--prefer netwrk", "memory-bandwidth"),
        ("--timeout 0s", "--timeout"),
        ("--fail-on-increase 5", "--baseline"),
        ("--fail-on-increase-usd 5", "--baseline"),
        ("--baseline web.yaml --fail-on-increase-usd -5", "dollars a month"),
        ("--spread-replicas=maybe", "--spread-replicas"),
        ("--why-not m6i.xlarg", "m6i.xlarge"),
        ("--nodepool web.yaml", "web.yaml: there is no NodePool"),
        ("--policy web.yaml", "SpotPolicy"),
        ("--cpu 1", "--cpu"),
        ("--server http://127.0.0.1:1", "--market"),
        ("missing.yaml", "missing.yaml"),
        ("- -", "standard input"),
    ] {
        refused(&sandbox, &format!("plan web.yaml --market offers.csv {flags}"), cause);
    }
}

#[test]
fn a_bad_demand_is_named() {
    let sandbox = Sandbox::new();
    for (flags, cause) in [
        ("", "PATH"),
        ("--pods 3", "--cpu"),
        ("--pods -3 --cpu 1 --memory 1Gi", "--pods"),
        ("--pods 10000001 --cpu 1 --memory 1Gi", "10000000"),
        ("--pods 3 --cpu 2cores --memory 1Gi", "--cpu"),
        ("--pods 3 --cpu 1 --memory 1GB", "--memory"),
        ("--pods 3 --cpu 1 --memory 1Gi web.yaml", "PATH"),
    ] {
        refused(&sandbox, &format!("plan {flags}"), cause);
    }
}
