//! A [`Summary`] for a terminal.

use std::fmt::{self, Display, Formatter};

use comfy_table::{Table, presets};
use spotwright_server::markets::day;
use spotwright_server::query::figures::percent;
use spotwright_server::terminal::plain;

use super::summary::{Listing, Summary};

/// Lists of types are cut here; JSON has them whole.
const NAMES_SHOWN: usize = 8;

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let prices = if self.estimated { "estimated prices" } else { "prices" };
        writeln!(
            f,
            "{} {}, {prices} as of {}\n",
            plain(self.cloud),
            plain(self.region),
            self.as_of.map_or("an unknown date", day)
        )?;

        let pools = format!(
            "{}, of which {} have a cap and {} an interruption rate",
            self.spot_pools, self.pools_with_cap, self.pools_with_risk
        );
        let volatility =
            self.median_volatility.map_or("unknown: no price history".into(), |median| {
                format!("median {}", percent(median))
            });
        let facts = [
            ("Zones", self.zones.join(", ")),
            ("Instance types", self.instance_types.to_string()),
            ("Spot pools", pools),
            ("On-demand offerings", self.on_demand_offerings.to_string()),
            ("Spot volatility", volatility),
            ("CPU benchmark", self.cpu_benchmark.into()),
            ("GPU benchmark", self.gpu_benchmark.into()),
            ("Your own scores", Vec::from_iter(self.custom_scores.iter().copied()).join(", ")),
            ("Inferred CPU score", some_types(&self.types_with_inferred_cpu_score)),
            ("No CPU score", some_types(&self.types_without_cpu_score)),
            ("No GPU score", some_types(&self.types_without_gpu_score)),
        ];
        let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
        columns(f, None, known.map(|(name, value)| [name.into(), value]))?;

        writeln!(f)?;
        let sources = self.sources.iter().map(|source| {
            let origin =
                format!("{}{}", if source.estimated { "estimate: " } else { "" }, source.origin);
            [
                source.name.into(),
                source.as_of.map_or("unknown", day).into(),
                source.age_seconds.map_or("unknown".into(), age),
                origin,
            ]
        });
        columns(f, Some(["SOURCE", "AS OF", "AGE", "ORIGIN"]), sources)?;
        listings(f, "Most volatile pools", &self.most_volatile)?;
        listings(f, "Offerings (~ marks an estimate or an inferred score)", &self.offerings)
    }
}

fn listings(f: &mut Formatter<'_>, title: &str, listings: &[Listing]) -> fmt::Result {
    if listings.is_empty() {
        return Ok(());
    }
    writeln!(f, "\n{title}")?;
    let cell = |text: Option<String>, estimated: bool| {
        text.map_or("-".into(), |text| format!("{}{text}", if estimated { "~" } else { "" }))
    };
    let rows = listings.iter().map(|listing| {
        let score = listing.cpu_score;
        [
            listing.instance_type.into(),
            listing.zone.into(),
            listing.capacity_type.as_str().into(),
            cell(Some(format!("{:.4}", listing.hourly_price_usd)), listing.price_estimated),
            cell(listing.volatility.map(percent), false),
            cell(listing.risk.map(percent), listing.risk_estimated),
            cell(listing.cap.map(|cap| cap.to_string()), false),
            cell(
                score.map(|score| four_digits(score.value)),
                score.is_some_and(|score| score.inferred),
            ),
        ]
    });
    columns(
        f,
        Some(["TYPE", "ZONE", "CAPACITY", "USD/HOUR", "VOLATILITY", "RISK", "CAP", "CPU SCORE"]),
        rows,
    )
}

fn columns<const N: usize>(
    f: &mut Formatter<'_>,
    header: Option<[&str; N]>,
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(header);
    table.add_rows(rows.map(|row| row.map(|cell| plain(&cell))));
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    writeln!(f, "{}", table.trim_fmt())
}

fn some_types(names: &[&str]) -> String {
    let Some(shown) = names.chunks(NAMES_SHOWN).next() else { return String::new() };
    format!(
        "{}: {}{}",
        names.len(),
        shown.join(", "),
        if shown.len() < names.len() { "…" } else { "" }
    )
}

/// Scores come on any scale, so small ones keep their fraction.
fn four_digits(value: f64) -> String {
    format!("{value:.*}", (3.0 - value.log10().floor()).max(0.0) as usize)
}

/// In the largest unit of which at least two have passed.
fn age(seconds: i64) -> String {
    let units = [("days", 86_400), ("hours", 3_600), ("minutes", 60)];
    let (unit, length) =
        units.into_iter().find(|(_, length)| seconds >= 2 * length).unwrap_or(("s", 1));
    format!("{} {unit}", seconds / length)
}
