//! The bundled spot estimates against real prices and bands, which the estimator never sees.

use std::collections::BTreeMap;

use spotwright_optimizer::{CapacityType, InstanceType, Offering};
use spotwright_tests::{csv_rows, read_text, shared_data};

fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

#[test]
#[ignore = "needs ../shared/data"]
fn spot_estimates_are_as_far_from_2026_prices_as_documented() {
    let path = shared_data("market/prices/aws_spot_daily_us-east-1.csv.gz");
    let mut daily = BTreeMap::<String, Vec<f64>>::new();
    for row in csv_rows::<Vec<String>>(&path).iter().filter(|row| row[1].starts_with("2026")) {
        daily.entry(row[0].clone()).or_default().push(row[2].parse().unwrap());
    }
    let market = spotwright_benchmarks_data::market();
    let errors = market.instance_types.iter().filter_map(|sold| {
        let estimate =
            sold.offerings.iter().find(|o| o.capacity_type == CapacityType::Spot)?.price.0;
        let real = daily.get(&sold.name)?;
        Some((sold, estimate / (real.iter().sum::<f64>() / real.len() as f64) - 1.0))
    });
    let errors: Vec<_> = errors.collect();

    let row = |group: &str, is_in: fn(&InstanceType) -> bool| {
        let errors: Vec<_> =
            errors.iter().filter(|(t, _)| is_in(t)).map(|(_, error)| *error).collect();
        let absolute = |share| 100.0 * quantile(errors.iter().map(|error| error.abs()), share);
        let bias = 100.0 * quantile(errors.iter().copied(), 0.5);
        let (types, median, tail) = (errors.len(), absolute(0.5), absolute(0.9));
        format!("| {group} | {types} | {median:.0}% | {tail:.0}% | {bias:+.0}% |\n")
    };
    let table = row("All", |_| true)
        + &row("Graviton", |sold| sold.arch == "arm64")
        + &row("GPU", |sold| sold.gpu.is_some());
    assert_documented(&table);
}

#[test]
#[ignore = "needs ../shared/data"]
fn bands_agree_with_the_spot_advisor_of_2025_as_documented() {
    let path = shared_data("market/availability/spot-advisor_2025-06.json.gz");
    let feed: serde_json::Value = serde_json::from_str(&read_text(path)).unwrap();
    let real = &feed["spot_advisor"]["us-east-1"]["Linux"];
    let mut by_estimate = BTreeMap::<String, Vec<f64>>::new();
    for sold in &spotwright_benchmarks_data::market().instance_types {
        let pool = sold.offerings.iter().find(|o| o.capacity_type == CapacityType::Spot);
        let (Some(pool), Some(band)) = (pool, real[&sold.name]["r"].as_u64()) else { continue };
        let estimate = pool.risk.map_or("None".into(), |risk| format!("{:4.1}%", 100.0 * risk));
        by_estimate.entry(estimate).or_default().push(Offering::BAND_RISK[band as usize]);
    }
    let row = |(estimate, real): (&String, &Vec<f64>)| {
        let mean = 100.0 * real.iter().sum::<f64>() / real.len() as f64;
        format!("| {} | {} | {mean:.0}% |\n", estimate.trim(), real.len())
    };
    assert_documented(&by_estimate.iter().map(row).collect::<String>());
}

fn assert_documented(table: &str) {
    println!("{table}");
    let manual = read_text("docs/results/prices.md");
    assert!(manual.contains(table), "docs/results/prices.md must hold these rows:\n{table}");
}
