use spotwright_proto::v1::{GetMarketRequest, PlanRequest, PlanResponse};
use spotwright_tests::cluster::wait_until;
use spotwright_tests::{Server, made_up_offers, read_text};
use tonic::{Code, Streaming};

use crate::inputs::{files, serve_offers, set_prices, small};

async fn next_cost_in_cents(watch: &mut Streaming<PlanResponse>) -> f64 {
    (watch.message().await.unwrap().unwrap().hourly_cost_usd * 1000.0).round() / 10.0
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_skips_a_wobble_and_reports_a_spike_or_a_lost_cap() {
    let (files, server) = serve_offers();
    let mut client = server.client().await;
    let mut watch = client.watch_plan(small()).await.unwrap().into_inner();
    let keen = PlanRequest { min_change_percent: Some(1.0), ..small() };
    let mut keen = client.watch_plan(keen).await.unwrap().into_inner();
    assert_eq!(next_cost_in_cents(&mut watch).await, 44.0);
    assert_eq!(next_cost_in_cents(&mut keen).await, 44.0);

    set_prices(&files, 0.10, 0.112, 50);
    assert_eq!(next_cost_in_cents(&mut keen).await, 44.8);

    set_prices(&files, 0.10, 0.112, 3);
    assert_eq!(next_cost_in_cents(&mut watch).await, 43.6);

    set_prices(&files, 0.10, 0.2, 3);
    assert_eq!(next_cost_in_cents(&mut watch).await, 40.0);

    drop((watch, keen));
    wait_until("the watches to end", || server.metric("spotwright_watches", "") == 0.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn under_the_defaults_a_watch_reports_a_lower_bill_on_another_type() {
    let (files, server) = serve_offers();
    let request = PlanRequest { settings: None, ..small() };
    let mut watch = server.client().await.watch_plan(request).await.unwrap().into_inner();
    assert_eq!(next_cost_in_cents(&mut watch).await, 40.0);
    set_prices(&files, 0.10, 0.08, 50);
    assert_eq!(next_cost_in_cents(&mut watch).await, 32.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_market_file_leaves_the_last_good_market() {
    let (files, server) = serve_offers();
    set_prices(&files, 0.10, f64::NAN, 50);
    wait_until("the failure to be counted", || {
        server.metric("spotwright_market_reload_failures_total", "") == 1.0
    });
    let market = server.client().await.get_market(GetMarketRequest::default()).await.unwrap();
    assert_eq!(market.into_inner().instance_types.len(), 2);
}

#[tokio::test]
async fn a_much_shorter_market_file_is_refused_and_a_shorter_one_is_named() {
    let (files, whole) = (files(), read_text(made_up_offers()));
    let cut = |rows: usize| {
        files.write("offers.csv", whole.split_inclusive('\n').take(rows).collect::<String>())
    };
    let server = Server::start(&["--market", &cut(usize::MAX)]);
    cut(100);
    wait_until("the refusal", || {
        server.metric("spotwright_market_reload_failures_total", "") == 1.0
    });
    let market = server.client().await.get_market(GetMarketRequest::default()).await.unwrap();
    assert!(market.into_inner().instance_types.len() > 200);

    cut(600);
    wait_until("the reload", || server.has_logged("read the market file again"));
    let plan = server.client().await.plan(small()).await.unwrap().into_inner();
    let warnings = plan.warnings;
    assert!(warnings.iter().any(|warning| warning.contains("where it had")), "{warnings:?}");
}

#[tokio::test]
async fn bad_input_fails_the_watch_itself() {
    let server = Server::start(&[]);
    let request = PlanRequest { min_change_percent: Some(-1.0), ..small() };
    let status = server.client().await.watch_plan(request).await.unwrap_err();
    assert_eq!(status.code(), Code::InvalidArgument);
}
