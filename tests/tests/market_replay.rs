//! `spotwright replay market`, as a user runs it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Output;

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use spotwright_tests::{paper, shared_data, spotwright};
use tempfile::TempDir;

const PODS: [&str; 6] = ["--pods", "60", "--cpu", "1", "--memory", "2Gi"];
const PRICES: &str = "instance_type,date,usd_per_hour
r5.16xlarge,2025-01-01,1.00\nr5.16xlarge,2025-01-09,1.50\nr6i.16xlarge,2025-01-01,3.00\n";

struct Desk(TempDir);

impl Desk {
    fn with(prices: impl AsRef<[u8]>) -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("prices.csv", prices);
        desk
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn run(&self, flags: &[&str]) -> Output {
        let mut command = spotwright();
        command.current_dir(self.0.path()).args([
            "replay",
            "market",
            "prices.csv",
            "--timeout",
            "1m",
        ]);
        command.args(["--region", "us-east-1"]).args(PODS).args(flags).output().unwrap()
    }

    fn strategies(&self, flags: &[&str]) -> Vec<Value> {
        let output = self.run(&[flags, &["-o", "json"]].concat());
        assert!(output.status.success(), "{output:?}");
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        result["strategies"].as_array().unwrap().clone()
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn later_real_prices_change_no_earlier_purchase() {
    const REVIEW: &str = "2024-04-02";
    let path = shared_data("market/prices/aws_spot_daily_us-east-1.csv.gz");
    let rows = BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines().skip(1);
    let [mut real, mut turned] = [(); 2].map(|()| "instance_type,date,usd_per_hour\n".to_owned());
    for row in rows.map(Result::unwrap).filter(|row| row.starts_with('c')) {
        let [name, date, price] = row.split(',').collect::<Vec<_>>()[..] else { panic!("{row}") };
        if date < "2024-05-10" {
            let price: f64 = price.parse().unwrap();
            real += &format!("{row}\n");
            // Each type gets a factor of its own, so that every strategy chooses anew.
            let later = price * f64::from(1 + name.bytes().map(u32::from).sum::<u32>() % 20);
            turned += &format!("{name},{date},{}\n", if date < REVIEW { price } else { later });
        }
    }
    let [real, turned] = [real, turned].map(|prices| Desk::with(prices).strategies(&[]));
    for (real, turned) in real.iter().zip(&turned) {
        let until_review = |strategy: &Value| {
            let purchases = strategy["purchases"].as_array().unwrap().iter();
            purchases
                .filter(|nodes| nodes["date"].as_str() <= Some(REVIEW))
                .cloned()
                .collect::<Vec<_>>()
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
    let all = std::io::read_to_string(GzDecoder::new(File::open(path).unwrap())).unwrap();
    // The first of each month is enough, since only reviews choose pools.
    let rows = all.lines().filter(|row| row.contains("-01,") || row.contains(",date,"));
    let desk = Desk::with(rows.collect::<Vec<_>>().join("\n"));
    let against_price_only = |flags: &[&str]| {
        let mut command = spotwright();
        command.args(["replay", "market"]).arg(desk.0.path().join("prices.csv")).args(PODS);
        command.args(["--region=eu-west-1", "--timeout=1m", "-ojson"]).args(flags);
        let output = command.arg("--market").arg(&offers).output().unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        let figure = |at: usize, key: &str| result["strategies"][at][key].as_f64().unwrap();
        ["interruptions", "workPerDollar"].map(|key| figure(0, key) / figure(1, key))
    };
    let [usual, _] = against_price_only(&[]);
    let [calmer, work_per_dollar] = against_price_only(&["--availability-weight=1.5"]);
    assert!(calmer <= usual && usual <= 0.7, "{calmer} {usual}");
    assert!(work_per_dollar > 1.0, "{work_per_dollar}");
}

#[test]
fn the_spot_advisors_feed_gives_the_bands_that_strategies_see_or_that_interrupt_them() {
    let desk = Desk::with(
        "instance_type,date,usd_per_hour\nm6i.large,2025-01-01,0.030\nm6i.large,2025-01-03,0.030\n\
         m6id.large,2025-01-01,0.031\nm6id.large,2025-01-03,0.031\n",
    );
    for (name, cheap, dear) in [("calm.json", 0, 4), ("risky.json", 4, 0)] {
        let bands = json!({"m6i.large": {"r": cheap}, "m6id.large": {"r": dear}});
        desk.write(name, json!({"spot_advisor": {"us-east-1": {"Linux": bands}}}).to_string());
    }
    let ours = |flags: &[&str]| desk.strategies(&[flags, &["--unknown-cap=60"]].concat()).remove(0);
    let seen = ours(&["--spot-advisor=risky.json"]);
    let misled = ours(&["--spot-advisor=calm.json", "--actual-risk=risky.json"]);
    assert_eq!(seen["purchases"][0]["instanceType"], "m6id.large");
    assert_eq!(misled["purchases"][0]["instanceType"], "m6i.large");
    let times = misled["interruptions"].as_f64().unwrap() / seen["interruptions"].as_f64().unwrap();
    assert!((times - 0.75_f64.ln() / 0.975_f64.ln()).abs() < 1e-6, "{times}");

    let warns = |flags| String::from_utf8(desk.run(flags).stderr).unwrap().contains("are old");
    assert!(warns(&[]) && !warns(&["--spot-advisor=calm.json"]));
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_real_traces_interrupt_the_pools_that_they_are_of() {
    let traces = shared_data("market/traces");
    let desk = Desk::with(PRICES);
    desk.write(
        "offers.csv",
        "InstanceType,AZ,SpotPrice\nr5.16xlarge,us-east-1c,1\nr6i.16xlarge,us-east-1c,1",
    );
    let modelled = &desk.strategies(&["--market", "offers.csv"])[1];
    let recorded =
        &desk.strategies(&["--market", "offers.csv", "--availability", traces.to_str().unwrap()])
            [1];
    assert_eq!(
        (&modelled["recordedInterruptions"], &recorded["recordedInterruptions"]),
        (&0.0.into(), &60.0.into())
    );
    assert_eq!(recorded["purchases"][1]["instanceType"], "r6i.16xlarge");
}

#[test]
fn the_table_says_what_is_modelled() {
    let table = String::from_utf8(Desk::with(PRICES).run(&[]).stdout).unwrap();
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
    assert_eq!(Desk::with(saved).strategies(&[]), Desk::with(PRICES).strategies(&[]));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let header = "instance_type,date,usd_per_hour\n";
    for (rows, flags, message) in [
        ("m5.large,2025-01-01,0.1\n", &[][..], "two days or more"),
        ("m5.large,2025-01-01,free\n", &[], "prices.csv:2: usd_per_hour \"free\""),
        ("m5.large,01/02/2025,0.1\n", &[], "prices.csv:2: date"),
        (
            "m5.large,2025-01-01,0.1\nm5.large,9025-01-02,0.1\n",
            &[],
            "prices.csv:3: date \"9025-01-02\" is over 20 years",
        ),
        ("z9.odd,2025-01-01,0.1\nz9.odd,2025-01-02,0.1\n", &[], "none of its instance types"),
        (PRICES, &["--availability", "gone"], "gone"),
        (
            PRICES,
            &["--availability", "us-east-1a_r5.16xlarge.json"],
            "json:1:47: this is not a trace",
        ),
        (PRICES, &["--spot-advisor", "prices.csv"], "prices.csv: it is not the feed's JSON"),
        (PRICES, &["--review-days", "0"], "--review-days"),
    ] {
        let desk = Desk::with(format!("{header}{rows}"));
        desk.write(
            "us-east-1a_r5.16xlarge.json",
            r#"{"metadata": {"gap_seconds": 60}, "data": [1,-1]}"#,
        );
        let output = desk.run(flags);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && error.contains(message), "{message}: {error}");
    }
}

#[test]
fn pods_that_never_have_a_place_exit_with_3_after_the_result() {
    let output = Desk::with(PRICES).run(&["--gpus", "1"]);
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stdout).contains("UNPLACED POD-DAYS"));
}
