//! No fault replaces good data with worse.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use spotwright_optimizer::CapacityType::{OnDemand, Spot};
use spotwright_optimizer::Market;
use spotwright_tests::Run;
use spotwright_tests::aws::{ACCESS_KEY, Fault};
use spotwright_tests::cluster::wait_until;

use crate::environment::*;

#[test]
fn a_fault_in_spot_prices_fails_the_fetch_and_changes_nothing() {
    let denied = "permission ec2:DescribeSpotPriceHistory is missing";
    for (fault, flags, reason) in [
        (Fault::Error(503, "RequestLimitExceeded"), "", "throttling"),
        (Fault::Error(403, "UnauthorizedOperation"), "", denied),
        (Fault::Error(400, "RequestExpired"), "", "rejected the credentials"),
        (Fault::Hang, "--aws-timeout 500ms", "no answer came in time"),
        (Fault::Empty, "", "no sound record"),
        (Fault::RepeatedPage, "", "a page was repeated"),
        (Fault::FirstPageOnly, "", "it lists 15 pools, down from"),
        (Fault::Garbage, "", "unusable"),
    ] {
        let env = Environment::small();
        env.fetched();
        let good = fs::read(env.snapshot()).unwrap();
        env.aws.fail(PRICES, fault);
        env.fetch().words(flags).fails(1, reason);
        assert_eq!(fs::read(env.snapshot()).unwrap(), good, "{fault:?}");
    }
}

#[test]
fn brief_throttling_and_empty_pages_are_ridden_out() {
    let env = Environment::small();
    let good = env.fetched();
    fs::remove_file(env.snapshot()).unwrap();
    env.aws.fail(ZONES, Fault::ErrorOnce(503, "RequestLimitExceeded"));
    for action in [TYPES, OFFERINGS, PRICES, PRODUCTS, SCORES] {
        env.aws.fail(action, Fault::EmptyFirstPage);
    }
    let market = env.fetched();
    assert_eq!(market.notes, [""; 0]);
    assert_same_figures(&market, &good);
}

#[test]
fn a_malformed_record_is_skipped_and_the_last_good_one_kept() {
    let env = Environment::small();
    let good = env.fetched();
    for action in [TYPES, OFFERINGS, PRICES, PRODUCTS] {
        env.aws.fail(action, Fault::MalformedRecord);
    }
    let market = env.fetched();
    assert_same_figures(&market, &good);
    assert_eq!(market.notes.iter().filter(|note| note.starts_with("Malformed")).count(), 4);
}

#[test]
fn every_other_source_may_fail_and_keeps_its_figures_and_date() {
    let env = Environment::small();
    let good = env.fetched();
    // Dates are to the second.
    let fetched_by = chrono::Utc::now().timestamp();
    wait_until("the next second", || chrono::Utc::now().timestamp() > fetched_by);
    env.aws.fail(TYPES, Fault::RepeatedPage);
    env.aws.fail(OFFERINGS, Fault::Empty);
    env.aws.fail(PRODUCTS, Fault::Error(400, "AccessDeniedException"));
    env.aws.fail(SCORES, Fault::Error(403, "UnauthorizedOperation"));
    env.aws.fail(ADVISOR, Fault::Garbage);
    let market = env.fetched();
    assert_same_figures(&market, &good);
    assert!(as_of(&market, "spot-prices") > as_of(&good, "spot-prices"));
    for source in
        ["instance-types", "offerings", "on-demand-prices", "placement-scores", "interruptions"]
    {
        assert_eq!(as_of(&market, source).unwrap(), as_of(&good, source).unwrap());
        let said = format!("Could not read {source}");
        assert!(market.notes.iter().any(|note| note.starts_with(&said)), "{:?}", market.notes);
    }
}

#[test]
fn a_full_disk_keeps_the_old_snapshot_and_spends_nothing() {
    let env = Environment::small();
    env.fetch().args(["--score-budget", "0"]).succeeds();
    let good = fs::read(env.snapshot()).unwrap();
    after("trap '' XFSZ; ulimit -f 0", &env.fetch()).fails(1, "eu-west-1.json");
    assert_eq!(fs::read(env.snapshot()).unwrap(), good);
    assert_eq!(env.aws.account().count(SCORES), 0);
}

/// The kernel kills a process whose file passes the limit: first the ledger, then the snapshot.
#[test]
fn a_kill_in_mid_write_loses_neither_the_snapshot_nor_a_charge() {
    let env = Environment::small();
    env.fetch().args(["--score-budget", "0"]).succeeds();
    let good = fs::read(env.snapshot()).unwrap();
    for blocks in [3, 40] {
        let mut doomed = after(&format!("ulimit -c 0; ulimit -f {blocks}"), &env.fetch());
        assert!(doomed.output().unwrap().status.signal().is_some());
        assert_eq!(fs::read(env.snapshot()).unwrap(), good);
    }
    assert_eq!(env.fetched().notes, [""; 0]);
    assert_eq!(env.aws.account().new_configurations.len(), 20);
}

#[test]
fn a_corrupt_snapshot_is_replaced_and_a_corrupt_ledger_stops_spending() {
    let env = Environment::small();
    fs::write(env.snapshot(), r#"{"format": "spotwright-market", "vers"#).unwrap();
    env.files.write("spotwright-ledger.json", [0xff; 9]);
    let said = env.fetch().exits(0).stderr;
    assert!(said.contains("starting afresh") && said.contains("it was corrupt"));
    assert!(!offerings(&env.fetched(), Spot).is_empty());
    assert_eq!(env.aws.account().count(SCORES), 0);
}

#[test]
fn an_error_never_repeats_the_credentials_that_aws_quotes() {
    let env = Environment::small();
    env.aws.fail(PRODUCTS, Fault::Error(403, "InvalidSignatureException"));
    let said = env.fetch().exits(0).stderr + &fs::read_to_string(env.snapshot()).unwrap();
    assert!(said.contains("InvalidSignatureException"));
    assert!(!said.contains(ACCESS_KEY) && !said.contains("dummy-"));
}

#[track_caller]
fn assert_same_figures(market: &Market, good: &Market) {
    assert!(
        offerings(good, Spot).iter().any(|(_, pool)| pool.cap.is_some() && pool.risk.is_some())
    );
    assert!(!offerings(good, OnDemand).is_empty());
    assert_eq!(market.zones, good.zones);
    assert_eq!(market.instance_types.len(), good.instance_types.len());
    for (now, before) in market.instance_types.iter().zip(&good.instance_types) {
        assert_eq!(now, before);
    }
}
