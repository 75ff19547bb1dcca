//! No fault replaces good data with worse.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use spotwright_optimizer::CapacityType::{OnDemand, Spot};
use spotwright_optimizer::Market;
use spotwright_tests::aws::{ACCESS_KEY, Fault};
use spotwright_tests::cluster::wait_until;

use crate::rig::*;

/// Fetches, then fetches under `fault` on spot prices, which must fail and change nothing.
fn the_snapshot_stays(fault: Fault, flags: &[&str], reason: &str) {
    let rig = Rig::small();
    rig.fetched();
    let good = fs::read(rig.snapshot()).unwrap();
    rig.aws.fail(PRICES, fault);
    let printed = run(rig.fetch().args(flags), 1);
    assert!(printed.err.contains(reason), "{}", printed.err);
    assert_eq!(fs::read(rig.snapshot()).unwrap(), good);
}

#[test]
fn lasting_throttling() {
    the_snapshot_stays(Fault::Error(503, "RequestLimitExceeded"), &[], "throttling");
}

#[test]
fn a_denied_permission() {
    let reason = "permission ec2:DescribeSpotPriceHistory is missing";
    the_snapshot_stays(Fault::Error(403, "UnauthorizedOperation"), &[], reason);
}

#[test]
fn expired_credentials() {
    the_snapshot_stays(Fault::Error(400, "RequestExpired"), &[], "rejected the credentials");
}

#[test]
fn a_timeout() {
    the_snapshot_stays(Fault::Hang, &["--aws-timeout", "500ms"], "no answer came in time");
}

#[test]
fn an_empty_answer() {
    the_snapshot_stays(Fault::Empty, &[], "no sound record");
}

#[test]
fn a_repeated_page() {
    the_snapshot_stays(Fault::RepeatedPage, &[], "a page was repeated");
}

#[test]
fn an_answer_that_stops_early() {
    the_snapshot_stays(Fault::FirstPageOnly, &[], "it lists 15 pools, down from");
}

#[test]
fn an_answer_that_is_not_aws_s() {
    the_snapshot_stays(Fault::Garbage, &[], "unusable");
}

#[test]
fn brief_throttling_and_empty_pages_are_ridden_out() {
    let rig = Rig::small();
    let good = rig.fetched();
    fs::remove_file(rig.snapshot()).unwrap();
    rig.aws.fail(ZONES, Fault::ErrorOnce(503, "RequestLimitExceeded"));
    for action in [TYPES, OFFERINGS, PRICES, PRODUCTS, SCORES] {
        rig.aws.fail(action, Fault::EmptyFirstPage);
    }
    let market = rig.fetched();
    assert_eq!(market.notes, [""; 0]);
    assert_same_figures(&market, &good);
}

#[test]
fn a_malformed_record_is_skipped_and_the_last_good_one_kept() {
    let rig = Rig::small();
    let good = rig.fetched();
    for action in [TYPES, OFFERINGS, PRICES, PRODUCTS] {
        rig.aws.fail(action, Fault::MalformedRecord);
    }
    let market = rig.fetched();
    assert_same_figures(&market, &good);
    assert_eq!(market.notes.iter().filter(|note| note.starts_with("Malformed")).count(), 4);
}

#[test]
fn every_other_source_may_fail_and_keeps_its_figures_and_date() {
    let rig = Rig::small();
    let good = rig.fetched();
    // Dates are to the second.
    let fetched_by = chrono::Utc::now().timestamp();
    wait_until("the next second", || chrono::Utc::now().timestamp() > fetched_by);
    rig.aws.fail(TYPES, Fault::RepeatedPage);
    rig.aws.fail(OFFERINGS, Fault::Empty);
    rig.aws.fail(PRODUCTS, Fault::Error(400, "AccessDeniedException"));
    rig.aws.fail(SCORES, Fault::Error(403, "UnauthorizedOperation"));
    rig.aws.fail(ADVISOR, Fault::Garbage);
    let market = rig.fetched();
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
    let rig = Rig::small();
    run(rig.fetch().args(["--score-budget", "0"]), 0);
    let good = fs::read(rig.snapshot()).unwrap();
    let printed = run(&mut after("trap '' XFSZ; ulimit -f 0", &rig.fetch()), 1);
    assert!(printed.err.contains("eu-west-1.json"), "{}", printed.err);
    assert_eq!(fs::read(rig.snapshot()).unwrap(), good);
    assert_eq!(rig.aws.account().count(SCORES), 0);
}

/// The kernel kills a process whose file passes the limit: first the ledger, then the snapshot.
#[test]
fn a_kill_in_mid_write_loses_neither_the_snapshot_nor_a_charge() {
    let rig = Rig::small();
    run(rig.fetch().args(["--score-budget", "0"]), 0);
    let good = fs::read(rig.snapshot()).unwrap();
    for blocks in [3, 40] {
        let mut doomed = after(&format!("ulimit -c 0; ulimit -f {blocks}"), &rig.fetch());
        assert!(doomed.output().unwrap().status.signal().is_some());
        assert_eq!(fs::read(rig.snapshot()).unwrap(), good);
    }
    assert_eq!(rig.fetched().notes, [""; 0]);
    assert_eq!(rig.aws.account().new_configurations.len(), 20);
}

#[test]
fn a_corrupt_snapshot_is_replaced_and_a_corrupt_ledger_stops_spending() {
    let rig = Rig::small();
    fs::write(rig.snapshot(), r#"{"format": "spotwright-market", "vers"#).unwrap();
    fs::write(rig.folder.path().join("spotwright-ledger.json"), [0xff; 9]).unwrap();
    let printed = run(&mut rig.fetch(), 0);
    assert!(printed.err.contains("starting afresh") && printed.err.contains("it was corrupt"));
    assert!(!offerings(&rig.fetched(), Spot).is_empty());
    assert_eq!(rig.aws.account().count(SCORES), 0);
}

#[test]
fn an_error_never_repeats_the_credentials_that_aws_quotes() {
    let rig = Rig::small();
    rig.aws.fail(PRODUCTS, Fault::Error(403, "InvalidSignatureException"));
    let said = run(&mut rig.fetch(), 0).err + &fs::read_to_string(rig.snapshot()).unwrap();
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
