//! `doctor` and the IAM policy.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;
use spotwright_tests::aws::Fault;
use spotwright_tests::repository;

use crate::rig::*;

fn policy() -> BTreeSet<String> {
    let text = fs::read_to_string(repository().join("deploy/iam-policy.json")).unwrap();
    let policy: Value = serde_json::from_str(&text).unwrap();
    let statements = policy["Statement"].as_array().unwrap();
    let actions = statements.iter().flat_map(|s| s["Action"].as_array().unwrap());
    actions.map(|action| action.as_str().unwrap().into()).collect()
}

fn failed_checks(rig: &Rig, exit_code: i32) -> Vec<Value> {
    let printed = run(&mut rig.aws.command(&["doctor", "-o", "json"]), exit_code);
    let report: Value = serde_json::from_str(&printed.out).unwrap();
    assert_eq!(report["ok"], exit_code == 0);
    report["checks"].as_array().unwrap().iter().filter(|c| c["ok"] == false).cloned().collect()
}

#[test]
fn the_policy_grants_exactly_the_calls_that_are_made() {
    let rig = Rig::small();
    rig.aws.account().policy = Some(policy());
    assert_eq!(rig.fetched().notes, [""; 0]);
    let called = rig
        .aws
        .account()
        .calls
        .iter()
        .map(|call| call.action.clone())
        .filter(|a| a != ADVISOR)
        .collect();
    assert_eq!(policy(), called);
}

#[test]
fn passes_under_the_policy_and_spends_no_quota() {
    let rig = Rig::small();
    rig.aws.account().policy = Some(policy());
    assert!(failed_checks(&rig, 0).is_empty());
    let account = rig.aws.account();
    assert_eq!((account.count(SCORES), account.new_configurations.len()), (1, 0));
}

#[test]
fn names_each_missing_permission() {
    let rig = Rig::small();
    for missing in policy() {
        rig.aws.account().policy = Some(policy().into_iter().filter(|a| *a != missing).collect());
        let failed = failed_checks(&rig, 1);
        assert_eq!(failed.len(), 1);
        assert_eq!(failed[0]["missingPermission"], missing);
    }
}

#[test]
fn names_an_unreachable_source() {
    let rig = Rig::small();
    rig.aws.fail(ADVISOR, Fault::Error(404, "NoSuchKey"));
    // TLS to a server that speaks plain HTTP never connects.
    let mut doctor = rig.aws.command(&["doctor"]);
    doctor.env("AWS_ENDPOINT_URL_PRICING", rig.aws.url.replace("http:", "https:"));
    let report = run(&mut doctor, 1).out;
    let line = |source| report.lines().find(|line| line.contains(source)).unwrap();
    assert!(line("interruptions").ends_with("FAILED: the server answered HTTP 404"), "{report}");
    assert!(line("on-demand-prices").contains("FAILED: it is unreachable"), "{report}");
    assert!(line("spot-prices").ends_with("ok"), "{report}");
}

#[test]
fn says_when_the_role_cannot_be_assumed() {
    let rig = Rig::small();
    rig.aws.fail("sts:AssumeRoleWithWebIdentity", Fault::Error(403, "AccessDenied"));
    let mut doctor = rig.aws.command(&["doctor"]);
    let report = run(rig.with_web_identity(&mut doctor), 1).out;
    assert_eq!(report.matches("no AWS credentials could be loaded").count(), 6, "{report}");
}
