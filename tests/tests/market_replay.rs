//! `spotwright replay market`, as a user runs it.

use std::process::Command;

use serde_json::{Value, json};
use spotwright_tests::{Json, Run, Scratch, paper, read_text, shared_data};

const REPLAY: &str = "replay market prices.csv --timeout 1m --pods 60 --cpu 1 --memory 2Gi";
const FOR_WORK: &str = "--objective=work-per-dollar --max-pool-share=1 --spread-replicas=false";
const PRICES: &str = "instance_type,date,usd_per_hour
r5.16xlarge,2025-01-01,1.00\nr5.16xlarge,2025-01-09,1.50\nr6i.16xlarge,2025-01-01,3.00\n";

fn with_prices(prices: &str) -> Scratch {
    Scratch::with(&[("prices.csv", prices)])
}

fn replay(files: &Scratch, flags: &str) -> Command {
    files.spotwright(&format!("{REPLAY} --region us-east-1 {flags}"))
}

fn strategies(files: &Scratch, flags: &str) -> Vec<Value> {
    replay(files, flags).arg("-ojson").json()["strategies"].items().to_vec()
}

#[test]
#[ignore = "needs ../shared/data"]
fn later_real_prices_change_no_earlier_purchase() {
    const REVIEW: &str = "2024-04-02";
    let path = shared_data("market/prices/aws_spot_daily_us-east-1.csv.gz");
    let all = read_text(path);
    let [mut real, mut turned] = [(); 2].map(|()| "instance_type,date,usd_per_hour\n".to_owned());
    for row in all.lines().skip(1).filter(|row| row.starts_with('c')) {
        let [name, date, price] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        if date < "2024-05-10" {
            let price: f64 = price.parse().unwrap();
            real += &format!("{row}\n");
            // Each type gets a factor of its own, so that every strategy chooses anew.
            let later = price * f64::from(1 + name.bytes().map(u32::from).sum::<u32>() % 20);
            turned += &format!("{name},{date},{}\n", if date < REVIEW { price } else { later });
        }
    }
    let [real, turned] = [real, turned].map(|prices| strategies(&with_prices(&prices), FOR_WORK));
    for (real, turned) in real.iter().zip(&turned) {
        let until_review = |strategy: &Value| {
            let purchases = strategy["purchases"].items().iter();
            let early = purchases.filter(|nodes| nodes["date"].as_str() <= Some(REVIEW));
            early.cloned().collect::<Vec<_>>()
        };
        assert_eq!(until_review(real).last().unwrap()["date"], REVIEW);
        assert_eq!(until_review(real), until_review(turned));
        assert_ne!(real["purchases"], turned["purchases"]);
    }
    let [ours, rival, ..] = &real[..] else { panic!("too few strategies") };
    assert_eq!([&ours["name"], &rival["name"]], ["spotwright", "price-only"]);
    assert!(ours["workPerDollar"].as_f64() > rival["workPerDollar"].as_f64());
}

#[test]
#[ignore = "needs ../shared/data"]
fn on_irelands_offers_the_default_is_interrupted_30_percent_less_and_a_higher_weight_less_still() {
    let path = shared_data("market/prices/aws_spot_daily_eu-west-1.csv.gz");
    let offers = paper::ireland_offers();
    let all = read_text(path);
    // The first of each month is enough, since only reviews choose pools.
    let rows = all.lines().filter(|row| row.contains("-01,") || row.contains(",date,"));
    let files = with_prices(&rows.collect::<Vec<_>>().join("\n"));
    let against_price_only = |flags: &str| {
        let mut replay = files.spotwright(&format!("{REPLAY} --region=eu-west-1 -ojson {flags}"));
        let result = replay.arg("--market").arg(&offers).json();
        let figure = |at: usize, key: &str| result["strategies"][at][key].number();
        ["interruptions", "workPerDollar"].map(|key| figure(0, key) / figure(1, key))
    };
    let [by_default, _] = against_price_only("");
    assert!(by_default <= 0.7, "{by_default}");
    let [usual, _] = against_price_only(FOR_WORK);
    let [calmer, work_per_dollar] =
        against_price_only(&format!("{FOR_WORK} --availability-weight=1.5"));
    assert!(calmer <= usual && usual <= 0.7, "{calmer} {usual}");
    assert!(work_per_dollar > 1.0, "{work_per_dollar}");
}

#[test]
fn the_spot_advisors_feed_gives_the_bands_that_strategies_see_or_that_interrupt_them() {
    let files = with_prices(
        "instance_type,date,usd_per_hour\nm6i.large,2025-01-01,0.030\nm6i.large,2025-01-03,0.030\n\
         m6id.large,2025-01-01,0.031\nm6id.large,2025-01-03,0.031\n",
    );
    for (name, cheap, dear) in [("calm.json", 0, 4), ("risky.json", 4, 0)] {
        let bands = json!({"m6i.large": {"r": cheap}, "m6id.large": {"r": dear}});
        files.write(name, json!({"spot_advisor": {"us-east-1": {"Linux": bands}}}).to_string());
    }
    let ours = |flags: &str| strategies(&files, &format!("{flags} --unknown-cap=60")).remove(0);
    let seen = ours("--spot-advisor=risky.json");
    let misled = ours("--spot-advisor=calm.json --actual-risk=risky.json");
    assert_eq!(seen["purchases"][0]["instanceType"], "m6id.large");
    assert_eq!(misled["purchases"][0]["instanceType"], "m6i.large");
    let times = misled["interruptions"].number() / seen["interruptions"].number();
    assert!((times - 0.75_f64.ln() / 0.975_f64.ln()).abs() < 1e-6, "{times}");

    let warns = |flags| replay(&files, flags).run().stderr.contains("are old");
    assert!(warns("") && !warns("--spot-advisor=calm.json"));
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_real_traces_interrupt_the_pools_that_they_are_of() {
    let traces = shared_data("market/traces");
    let files = with_prices(PRICES);
    files.write(
        "offers.csv",
        "InstanceType,AZ,SpotPrice\nr5.16xlarge,us-east-1c,1\nr6i.16xlarge,us-east-1c,1",
    );
    let modelled = &strategies(&files, "--market offers.csv")[1];
    let recorded = replay(&files, "--market offers.csv -ojson --availability").arg(traces).json();
    let recorded = &recorded["strategies"][1];
    assert_eq!(modelled["recordedInterruptions"], 0.0);
    assert_eq!(recorded["recordedInterruptions"], 60.0);
    assert_eq!(recorded["purchases"][1]["instanceType"], "r6i.16xlarge");
}

#[test]
fn the_table_says_what_is_modelled() {
    let table = replay(&with_prices(PRICES), "").succeeds();
    for words in [
        "60 pods in us-east-1 for 8 days",
        "a simulation",
        "a model: expected values",
        "today's scores",
    ] {
        assert!(table.contains(words), "{table}");
    }
}

#[test]
fn prices_from_a_spreadsheet_give_the_same_result() {
    let saved = "\u{feff}Spot prices\r\n\r\nDate;Spot Price;Instance Type;Region\r\n2025/01/09;1,50;R5.16XLARGE;us-east-1\r\n\
        2025/01/01 08:00;0,50;r5.16xlarge;us-east-1\r\n2025/01/01 20:00;1,50;r5.16xlarge;us-east-1\r\n\
        2025/01/01;3,00;r6i.16xlarge;us-east-1\r\n2025/01/01;0,01;r6i.16xlarge;eu-west-1\r\n";
    assert_eq!(strategies(&with_prices(saved), ""), strategies(&with_prices(PRICES), ""));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let header = "instance_type,date,usd_per_hour\n";
    for (rows, flags, message) in [
        ("m5.large,2025-01-01,0.1\n", "", "two days or more"),
        ("m5.large,2025-01-01,free\n", "", "prices.csv:2: usd_per_hour \"free\""),
        ("m5.large,01/02/2025,0.1\n", "", "prices.csv:2: date"),
        (
            "m5.large,2025-01-01,0.1\nm5.large,9025-01-02,0.1\n",
            "",
            "prices.csv:3: date \"9025-01-02\" is over 20 years",
        ),
        ("z9.odd,2025-01-01,0.1\nz9.odd,2025-01-02,0.1\n", "", "none of its instance types"),
        (PRICES, "--availability gone", "gone"),
        (PRICES, "--availability us-east-1a_r5.16xlarge.json", "json:1:47: this is not a trace"),
        (PRICES, "--spot-advisor prices.csv", "prices.csv: it is not the feed's JSON"),
        (PRICES, "--review-days 0", "--review-days"),
    ] {
        let files = with_prices(&format!("{header}{rows}"));
        let trace = r#"{"metadata": {"gap_seconds": 60}, "data": [1,-1]}"#;
        files.write("us-east-1a_r5.16xlarge.json", trace);
        replay(&files, flags).refuses(message);
    }
}

#[test]
fn pods_that_never_have_a_place_exit_with_3_after_the_result() {
    let output = replay(&with_prices(PRICES), "--gpus 1").exits(3);
    assert!(output.stdout.contains("UNPLACED POD-DAYS"));
}
