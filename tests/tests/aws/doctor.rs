//! `doctor` and the IAM policy.

use std::collections::BTreeSet;

use serde_json::Value;
use spotwright_tests::aws::Fault;
use spotwright_tests::{Json, Run, read_text};

use crate::environment::*;

fn policy() -> BTreeSet<String> {
    let policy: Value = serde_json::from_str(&read_text("deploy/iam-policy.json")).unwrap();
    let actions = policy["Statement"].items().iter().flat_map(|s| s["Action"].items());
    actions.map(|action| action.text().into()).collect()
}

fn failed_checks(env: &Environment, exit_code: i32) -> Vec<Value> {
    let printed = env.aws.command(&["doctor", "-o", "json"]).exits(exit_code);
    let report: Value = serde_json::from_str(&printed.stdout).unwrap();
    assert_eq!(report["ok"], exit_code == 0);
    report["checks"].items().iter().filter(|c| c["ok"] == false).cloned().collect()
}

#[test]
fn the_policy_grants_exactly_the_calls_that_are_made() {
    let env = Environment::small();
    env.aws.account().policy = Some(policy());
    assert_eq!(env.fetched().notes, [""; 0]);
    let account = env.aws.account();
    let called = account.calls.iter().map(|call| call.action.clone());
    assert_eq!(policy(), called.filter(|action| action != ADVISOR).collect());
}

#[test]
fn passes_under_the_policy_and_spends_no_quota() {
    let env = Environment::small();
    env.aws.account().policy = Some(policy());
    assert!(failed_checks(&env, 0).is_empty());
    let account = env.aws.account();
    assert_eq!((account.count(SCORES), account.new_configurations.len()), (1, 0));
}

#[test]
fn names_each_missing_permission() {
    let env = Environment::small();
    for missing in policy() {
        env.aws.account().policy = Some(policy().into_iter().filter(|a| *a != missing).collect());
        let failed = failed_checks(&env, 1);
        assert_eq!(failed.len(), 1);
        assert_eq!(failed[0]["missingPermission"], missing);
    }
}

#[test]
fn names_an_unreachable_source() {
    let env = Environment::small();
    env.aws.fail(ADVISOR, Fault::Error(404, "NoSuchKey"));
    // TLS to a server that speaks plain HTTP never connects.
    let mut doctor = env.aws.command(&["doctor"]);
    doctor.env("AWS_ENDPOINT_URL_PRICING", env.aws.url.replace("http:", "https:"));
    let report = doctor.exits(1).stdout;
    let line = |source| report.lines().find(|line| line.contains(source)).unwrap();
    assert!(line("interruptions").ends_with("FAILED: the server answered HTTP 404"), "{report}");
    assert!(line("on-demand-prices").contains("FAILED: it is unreachable"), "{report}");
    assert!(line("spot-prices").ends_with("ok"), "{report}");
}

#[test]
fn says_when_the_role_cannot_be_assumed() {
    let env = Environment::small();
    env.aws.fail("sts:AssumeRoleWithWebIdentity", Fault::Error(403, "AccessDenied"));
    let mut doctor = env.aws.command(&["doctor"]);
    let report = env.with_web_identity(&mut doctor).exits(1).stdout;
    assert_eq!(report.matches("no AWS credentials could be loaded").count(), 6, "{report}");
}
