//! The verdicts of a two-cluster experiment.

use spotwright_cli::report::document::{Document, TableOf};
use spotwright_server::query::figures::trimmed;

use crate::experiment::{Comparison, Report, Spread};

pub fn experiment(report: &Report) -> Document {
    let mut document = Document::default();
    document.title(format!("{}. {}", report.title, report.summary));
    TableOf::all(&report.metrics)
        .text("Metric", |metric| format!("{} ({})", metric.name, metric.unit))
        .number("Baseline", |metric| spread(metric.sides.baseline.as_ref()))
        .number("Experimental", |metric| spread(metric.sides.experimental.as_ref()))
        .number("Tolerance", |metric| figure(metric.tolerance))
        .text("Verdict", verdict)
        .add_to(&mut document);
    let differences: Vec<_> = report.differences().collect();
    TableOf::all(&differences)
        .text("Setting that differs", |[name, ..]| (*name).into())
        .text("Baseline", |[_, baseline, _]| (*baseline).into())
        .text("Experimental", |[.., experimental]| (*experimental).into())
        .add_to(&mut document);
    document.facts([
        ("Figures", "The mean over the seeds, with the lowest and highest.".into()),
        ("Verdicts", report.rule.into()),
    ]);
    TableOf::all(&report.limits)
        .text("What this does not prove", String::clone)
        .add_to(&mut document);
    document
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
