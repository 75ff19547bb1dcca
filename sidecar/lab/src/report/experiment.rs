//! The verdicts of a two-cluster experiment.

use spotwright_cli::report::document::{Document, TableOf};
use spotwright_server::query::figures::trimmed;

use crate::experiment::{Comparison, Report, Spread};

impl Report {
    pub fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("{}. {}", self.title, self.summary));
        TableOf::all(&self.metrics)
            .text("Metric", |row| format!("{} ({})", row.metric.name, row.metric.unit))
            .number("Baseline", |row| spread(row.sides.baseline.as_ref()))
            .number("Experimental", |row| spread(row.sides.experimental.as_ref()))
            .number("Tolerance", |row| figure(row.tolerance))
            .text("Verdict", verdict)
            .add_to(&mut document);
        let differences: Vec<_> = self.differences().collect();
        TableOf::all(&differences)
            .text("Setting that differs", |[name, ..]| (*name).into())
            .text("Baseline", |[_, baseline, _]| (*baseline).into())
            .text("Experimental", |[.., experimental]| (*experimental).into())
            .add_to(&mut document);
        document.facts([
            ("Figures", "The mean over the seeds, with the lowest and highest.".into()),
            ("Verdicts", self.rule.into()),
        ]);
        TableOf::all(&self.limits)
            .text("What this does not prove", String::clone)
            .add_to(&mut document);
        document
    }
}

fn verdict(metric: &Comparison) -> String {
    let label = metric.verdict.label();
    metric.note.map_or(label.into(), |note| format!("{label}: {note}"))
}

fn spread(spread: Option<&Spread>) -> String {
    let Some(spread) = spread else { return "-".into() };
    let [mean, min, max] = [spread.mean, spread.min, spread.max].map(figure);
    if min == max { mean } else { format!("{mean} ({min} to {max})") }
}

fn figure(value: f64) -> String {
    trimmed(value, if value.abs() < 10.0 { 2 } else { 1 })
}
