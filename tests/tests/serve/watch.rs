use spotwright_proto::v1::{GetMarketRequest, PlanRequest, PlanResponse};
use spotwright_tests::cluster::wait_until;
use spotwright_tests::{Server, made_up_offers};
use tonic::{Code, Streaming};

use crate::inputs::{Files, small};

async fn next_cost_in_cents(watch: &mut Streaming<PlanResponse>) -> f64 {
    (watch.message().await.unwrap().unwrap().hourly_cost_usd * 1000.0).round() / 10.0
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_skips_a_wobble_and_reports_a_spike_or_a_lost_cap() {
    let files = Files::new();
    let server = Server::start(&["--market", &files.path("offers.csv")]);
    let mut client = server.client().await;
    let mut watch = client.watch_plan(small()).await.unwrap().into_inner();
    let keen = PlanRequest { min_change_percent: Some(1.0), ..small() };
    let mut keen = client.watch_plan(keen).await.unwrap().into_inner();
    assert_eq!(next_cost_in_cents(&mut watch).await, 44.0);
    assert_eq!(next_cost_in_cents(&mut keen).await, 44.0);

    files.set_prices(0.10, 0.112, 50);
    assert_eq!(next_cost_in_cents(&mut keen).await, 44.8);

    files.set_prices(0.10, 0.112, 3);
    assert_eq!(next_cost_in_cents(&mut watch).await, 43.6);

    files.set_prices(0.10, 0.2, 3);
    assert_eq!(next_cost_in_cents(&mut watch).await, 40.0);

    drop((watch, keen));
    wait_until("the watches to end", || server.replica.metric("spotwright_watches", "") == 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_market_file_leaves_the_last_good_market() {
    let files = Files::new();
    let server = Server::start(&["--market", &files.path("offers.csv")]);
    files.set_prices(0.10, f64::NAN, 50);
    wait_until("the failure to be counted", || {
        server.replica.metric("spotwright_market_reload_failures_total", "") == 1.0
    });
    let market = server.client().await.get_market(GetMarketRequest::default()).await.unwrap();
    assert_eq!(market.into_inner().instance_types.len(), 2);
}

#[tokio::test]
async fn a_much_shorter_market_file_is_refused_and_a_shorter_one_is_named() {
    let (files, whole) = (Files::new(), std::fs::read_to_string(made_up_offers()).unwrap());
    let cut = |rows: usize| {
        files.write("offers.csv", &whole.split_inclusive('\n').take(rows).collect::<String>())
    };
    let server = Server::start(&["--market", &cut(usize::MAX)]);
    cut(100);
    wait_until("the refusal", || {
        server.replica.metric("spotwright_market_reload_failures_total", "") == 1.0
    });
    let market = server.client().await.get_market(GetMarketRequest::default()).await.unwrap();
    assert!(market.into_inner().instance_types.len() > 200);

    cut(600);
    wait_until("the reload", || {
        server.replica.process.log().contains("read the market file again")
    });
    let plan = server.client().await.plan(small()).await.unwrap().into_inner();
    assert!(
        plan.warnings.iter().any(|warning| warning.contains("where it had")),
        "{:?}",
        plan.warnings
    );
}

#[tokio::test]
async fn bad_input_fails_the_watch_itself() {
    let server = Server::start(&[]);
    let request = PlanRequest { min_change_percent: Some(-1.0), ..small() };
    let status = server.client().await.watch_plan(request).await.unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
}
