use std::process::Command;

use spotwright_proto::v1::{GetMarketRequest, PlanRequest, Settings, Workload};
use spotwright_tests::cluster::objects::deployment;
use spotwright_tests::{Run, Server, spotwright, temporary_file, tool};
use tonic::Code;

use crate::inputs::{serve_offers, small};

const ONE_POD: &str = "plan --pods=1 --cpu=1 --memory=1Gi --server";

#[test]
fn a_server_gives_the_same_output_and_exit_code() {
    let (files, server) = serve_offers();
    let market = files.path("offers.csv");
    files.write("huge.json", deployment("huge", 1, "500", "1Gi").to_string());
    files.write("bad.yaml", "kind: Pod\nspec: [a\nb: c\n");
    files.write("empty.json", r#"{"formatVersion": 1}"#);
    files.write(
        "policy.yaml",
        "{apiVersion: spotwright.io/v1alpha1, kind: SpotPolicy, spec: {nodeCost: 1}}",
    );
    for (words, code) in [
        ("plan web.json --explain --why-not m5a.xlarge --max-pool-share 0.5", 0),
        ("plan web.json --policy policy.yaml -o json", 0),
        ("plan --pods 7 --cpu 1 --memory 1Gi -o markdown", 0),
        ("plan --pods 2 --cpu 1 --memory 1Gi --spread-replicas=false", 0),
        ("plan web.json -o karpenter", 0),
        ("compare web.json", 0),
        ("compare web.json -o json", 0),
        ("plan bad.yaml", 2),
        ("plan web.json huge.json", 3),
        ("plan web.json --baseline empty.json --fail-on-increase 5", 4),
    ] {
        let run = |flags: [&str; 2]| {
            let output = files.spotwright(words).arg("--timeout=1m").args(flags).run();
            let timeless = output.stdout.lines().filter(|line| !line.contains("solveSeconds"));
            (output.code, timeless.collect::<Vec<_>>().join("\n"), output.stderr)
        };
        let local = run(["--market", &market]);
        assert_eq!(local.0, Some(code), "{words}: {}", local.2);
        assert_eq!(run(["--server", &server.address()]), local, "{words}");
    }
}

#[test]
fn a_server_that_is_gone_exits_1() {
    let mut server = Server::start(&[]);
    server.process.kill();
    spotwright().words(ONE_POD).arg(server.address()).fails(1, "cannot reach");
}

#[test]
fn the_wrong_port_or_scheme_gets_advice() {
    let server = Server::start(&[]);
    let http = format!("127.0.0.1:{}", server.http_port);
    for url in [http, format!("https://{}", server.address())] {
        let output = spotwright().words(ONE_POD).arg(url).run();
        assert!(output.stderr.contains("check the gRPC port"), "{output:?}");
    }
}

#[tokio::test]
async fn a_workload_with_no_count_is_named_in_a_warning() {
    let server = Server::start(&[]);
    let workload = Workload { name: "web".into(), cpu_millis: 500, ..Default::default() };
    let request = PlanRequest { workloads: vec![workload], ..Default::default() };
    let plan = server.client().await.plan(request).await.unwrap().into_inner();
    assert!(plan.warnings.iter().any(|w| w.contains("web has no count")), "{plan:?}");
}

#[tokio::test]
async fn a_described_workload_pays_for_speed_unless_it_says_that_it_is_fixed() {
    let (_files, server) = serve_offers();
    for (elastic, bought, reason) in [
        (None, "m6i.xlarge", Some("given")),
        (Some(true), "m6i.xlarge", Some("given")),
        (Some(false), "m5a.xlarge", None),
    ] {
        let workload = Workload { count: 1, cpu_millis: 3000, elastic, ..Default::default() };
        let request = PlanRequest { workloads: vec![workload], ..Default::default() };
        let plan = server.client().await.plan(request).await.unwrap().into_inner();
        assert_eq!(plan.nodes[0].instance_type, bought);
        assert_eq!(plan.workload_costs[0].elastic.as_deref(), reason);
    }
}

#[tokio::test]
async fn invalid_argument_names_the_field_or_the_line() {
    let server = Server::start(&[]);
    let mut client = server.client().await;
    let text = |manifests: &str| PlanRequest { manifests: manifests.into(), ..Default::default() };
    let typed = |workload| PlanRequest { workloads: vec![workload], ..Default::default() };
    let with = |settings| PlanRequest { settings: Some(settings), ..small() };
    let annotations = [("spotwright.io/prefr".into(), "cpu".into())].into();
    for (request, cause) in [
        (PlanRequest::default(), "empty"),
        (text("kind: Pod\nspec: [a\nb: c\n"), "manifests:"),
        (text(&deployment("web", 1, "2 cores", "1Gi").to_string()), "2 cores"),
        (typed(Workload { count: -1, ..Default::default() }), "workloads[0].count"),
        (typed(Workload { count: 1, cpu_millis: -1, ..Default::default() }), "cpu_millis"),
        (typed(Workload { count: i32::MAX, cpu_millis: 1, ..Default::default() }), "pods"),
        (typed(Workload { annotations, ..Default::default() }), "spotwright.io/prefer"),
        (PlanRequest { workloads: vec![Workload::default()], ..small() }, "not both"),
        (PlanRequest { region: "é".repeat(50_000), ..small() }, "region"),
        (PlanRequest { timeout_seconds: Some(f64::NAN), ..small() }, "timeout"),
        (with(Settings { budget_usd: Some(f64::NAN), ..Default::default() }), "budget"),
        (
            with(Settings { objective: Some("fast".into()), ..Default::default() }),
            "work-per-dollar",
        ),
    ] {
        let status = client.plan(request).await.unwrap_err();
        assert_eq!(status.code(), Code::InvalidArgument, "{status:?}");
        assert!(status.message().contains(cause), "{cause}: {status:?}");
    }
    let oversized = client.plan(text(&" ".repeat(17 << 20))).await.unwrap_err();
    assert!(oversized.message().contains("16777216"), "{oversized:?}");
    client.plan(small()).await.unwrap();
}

#[tokio::test]
async fn get_market_lists_offerings() {
    let (_files, server) = serve_offers();
    let mut client = server.client().await;
    let all = client.get_market(GetMarketRequest::default()).await.unwrap().into_inner();
    assert_eq!((all.regions, all.instance_types.len()), (vec!["eu-west-1".into()], 2));

    let named =
        |name: &str| GetMarketRequest { instance_types: vec![name.into()], ..Default::default() };
    let one = client.get_market(named("m6i.xlarge")).await.unwrap().into_inner();
    let spot = one.instance_types[0].offerings.iter().find(|o| o.capacity_type == "spot").unwrap();
    assert_eq!((spot.hourly_price_usd, spot.cap), (0.11, Some(50)));
    assert_eq!(
        client.get_market(named("m9.tiny")).await.unwrap_err().code(),
        Code::InvalidArgument
    );
}

#[tokio::test]
async fn probes_answer_and_metrics_count_calls_and_ages() {
    let server = Server::start(&[]);
    let mut client = server.client().await;
    client.plan(small()).await.unwrap();
    client.plan(PlanRequest::default()).await.unwrap_err();

    assert_eq!((server.get("/healthz").0, server.get("/readyz").0), (200, 200));
    for code in ["\"Ok\"", "\"InvalidArgument\""] {
        assert_eq!(server.metric("spotwright_grpc_requests_total", code), 1.0);
    }
    assert!(server.metric("spotwright_market_source_age_seconds", "\"spot-prices\"") > 86_400.0);

    let scrape = temporary_file(server.get("/metrics").1);
    let output =
        Command::new(tool("promtool")).words("check metrics").stdin(scrape.reopen().unwrap()).run();
    // It exits with 3 for remarks on style, since it does not know how OpenMetrics names counters.
    assert!(matches!(output.code, Some(0 | 3)), "{output:?}");
}
