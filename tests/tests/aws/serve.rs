//! `serve --live`.

use std::fs;

use spotwright_market::Snapshot;
use spotwright_optimizer::Score;
use spotwright_tests::Json;
use spotwright_tests::aws::{ACCESS_KEY, Fault, SECRET_KEY, SESSION_TOKEN, Serve};
use spotwright_tests::cluster::{Api, Chart, ControlPlane};

use crate::environment::*;

fn saved_with_scores(env: &Environment, serve: &Serve) -> spotwright_optimizer::Market {
    serve.until("a saved market with scores", |_| {
        let market = Snapshot::read(&env.snapshot()).ok()?.markets.remove(0);
        as_of(&market, "placement-scores").is_some().then_some(market)
    })
}

#[test]
fn answers_from_the_last_good_market_while_every_refresh_hangs() {
    let env = Environment::small();
    let good = saved_with_scores(&env, &Serve::start(&mut env.serve()));
    for action in [TYPES, OFFERINGS, PRICES, PRODUCTS, SCORES, ADVISOR] {
        env.aws.fail(action, Fault::Hang);
    }
    env.aws.account().calls.clear();
    let serve = Serve::start(env.serve().args(["--aws-timeout", "2m"]));
    serve.until("a hanging refresh", |_| (env.aws.account().count(PRICES) > 0).then_some(()));
    let plan = serve.until("a plan", Serve::plan);
    assert_eq!(env.aws.account().count(PRICES), 1, "the first request must still be waiting");
    assert!(!plan.nodes.is_empty());
    assert_eq!(Some(plan.market.unwrap().as_of), good.as_of);
}

#[test]
fn queries_spend_no_quota() {
    let env = Environment::small();
    let serve = Serve::start(&mut env.serve());
    serve.market_with("placement-scores");
    let before = env.aws.account().calls.len();
    for _ in 0..5 {
        assert!(!serve.plan().unwrap().nodes.is_empty());
    }
    assert_eq!(env.aws.account().calls.len(), before);
}

#[test]
fn replicas_with_no_disk_in_common_share_one_budget_through_the_cluster() {
    let env = Environment::small();
    let cluster = ControlPlane::start();
    let chart = Chart::install(&cluster, &[]);
    for _ in 0..3 {
        let mut command = env.serve();
        command.args(["--cluster", "--score-budget", "8"]).env("KUBECONFIG", &chart.kubeconfig);
        command.env("POD_NAMESPACE", Chart::NAMESPACE).env("POD_NAME", "spotwright-0");
        saved_with_scores(&env, &Serve::start(&mut command));
        let folder = env.files.folder();
        fs::remove_dir_all(folder).and_then(|()| fs::create_dir(folder)).unwrap();
    }
    assert_eq!(env.aws.account().new_configurations.len(), 2);
    let ledger = cluster.api().get(Api::CONFIG_MAPS, "spotwright-score-ledger");
    assert!(ledger["data"]["ledger.json"].text().contains("c6"), "{ledger}");
}

#[test]
fn restarts_do_not_renew_the_budget() {
    let env = Environment::small();
    for _ in 0..3 {
        saved_with_scores(&env, &Serve::start(env.serve().args(["--score-budget", "8"])));
        fs::remove_file(env.snapshot()).unwrap();
    }
    // With no plans to go by, a quarter of it.
    assert_eq!(env.aws.account().new_configurations.len(), 2);
}

#[test]
fn says_how_old_its_prices_are_until_rotated_keys_bring_new_ones() {
    let env = Environment::small();
    let good = env.fetched();
    let rotate = |key| {
        let profile =
            format!("[default]\naws_access_key_id={key}\naws_secret_access_key={SECRET_KEY}\n");
        env.files.write("credentials", profile)
    };
    let keys = rotate("DUMMYOLDKEY");
    env.aws.account().expired_key = Some("DUMMYOLDKEY");
    let mut command = env.serve();
    without_keys(&mut command).env("AWS_SHARED_CREDENTIALS_FILE", &keys);
    let serve = Serve::start(&mut command);
    let said = format!("renew them. Using those of {}", good.as_of.as_ref().unwrap());
    serve.until(&said, |serve| {
        serve.plan()?.warnings.iter().any(|w| w.contains(&said)).then_some(())
    });
    rotate(ACCESS_KEY);
    serve.until("new prices", |serve| {
        (Some(serve.plan()?.market?.as_of) > good.as_of).then_some(())
    });
}

#[test]
fn starts_over_a_corrupt_snapshot_and_keeps_the_given_scores() {
    let env = Environment::small();
    let (mut given, path) = (env.fetched(), env.files.folder().join("given.json"));
    given.instance_types[0].scores.custom.insert("checkout".into(), Score::measured(120.0));
    Snapshot::new(vec![given.clone()]).write(&path).unwrap();
    fs::write(env.snapshot(), [0; 100]).unwrap();
    let serve = Serve::start(env.serve().arg("--market").arg(path));
    let saved = saved_with_scores(&env, &serve);
    assert_eq!(saved.instance_types[0].scores, given.instance_types[0].scores);
    assert!(serve.0.has_logged("starting without the saved market"));
}

#[test]
fn serves_live_prices_that_it_cannot_save() {
    let env = Environment::small();
    // Room for the log, but not for a snapshot.
    let serve = Serve::start(&mut after("trap '' XFSZ; ulimit -f 40", &env.serve()));
    serve.until_logged("cannot save the market");
    assert!(!serve.until("a plan", Serve::plan).nodes.is_empty());
    assert!(!env.snapshot().exists());
}

#[test]
fn credentials_never_reach_the_log_even_at_trace_level() {
    for web_identity in [false, true] {
        let env = Environment::small();
        env.aws.fail(PRODUCTS, Fault::Error(403, "InvalidSignatureException"));
        let mut command = env.serve();
        // Every library, which a bare `trace` would leave out.
        command.env("SPOTWRIGHT_LOG", "trace,spotwright=trace");
        if web_identity {
            env.with_web_identity(&mut command);
        }
        let serve = Serve::start(&mut command);
        serve.market_with("placement-scores");
        let log = serve.0.process.log();
        assert!(log.contains("TRACE") && log.contains("InvalidSignatureException"));
        assert!(env.aws.account().calls.iter().any(|call| call.signature.contains(ACCESS_KEY)));
        for secret in [ACCESS_KEY, SECRET_KEY, SESSION_TOKEN, "dummy-web-identity", "Signature="] {
            assert!(!log.contains(secret), "{secret} is in the log");
        }
    }
}
