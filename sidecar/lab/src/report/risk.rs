//! How a model of failure or demand does on later rows.

use spotwright_cli::report::document::{Document, TableOf};
use spotwright_control::risk::scores::Scores;
use spotwright_controllers::risk::model::Target;
use spotwright_server::query::figures::{percent, quantity, trimmed, whole};

use crate::risk::{DemandReport, Evaluation, FailureReport, Importance, Report, time_text};

const FEATURES_SHOWN: usize = 8;

impl Report {
    pub fn document(&self) -> Document {
        let mut document = Document::default();
        document.title(format!("A model trained on {}", self.trained_on.source.description()));
        let after =
            self.split_at.map(|at| format!(", after {}", time_text(at))).unwrap_or_default();
        document.facts([
            ("Valid for", self.valid_for.clone()),
            ("Tested on", format!("{}{after}", self.tested_on.description())),
        ]);
        self.failure.iter().for_each(|part| failure(part, &mut document));
        self.demand.iter().for_each(|part| demand(part, &mut document));
        document
    }
}

fn failure(report: &FailureReport, document: &mut Document) {
    let FailureReport { horizon_seconds, evaluation: part } = report;
    heading(Target::Failure { horizon_seconds: *horizon_seconds }, part.training_rows, document);
    let top = |scores: &Scores, k| {
        let found = scores.precision_at.iter().find(|top| top.k == k);
        found.map(|top| percent(top.precision)).unwrap_or_default()
    };
    TableOf::all(&groups(part))
        .text("Jobs", |(jobs, _)| (*jobs).into())
        .number("Rows", |(_, s)| whole(s.rows as u64))
        .number("Base rate", |(_, s)| format!("{:.3}", s.base_rate))
        .number("AUCPR", |(_, s)| s.aucpr.map_or("one class".into(), |area| format!("{area:.3}")))
        .number("Top 10", |(_, s)| top(s, 10))
        .number("Top 100", |(_, s)| top(s, 100))
        .number("Top 1,000", |(_, s)| top(s, 1000))
        .number("Brier", |(_, s)| format!("{:.3}", s.brier))
        .number("Calibration error", |(_, s)| format!("{:.3}", s.calibration_error))
        .add_to(document);
    TableOf::all(part.all_jobs.as_ref().map_or(&[][..], |scores| &scores.calibration))
        .text("Risk", |bin| format!("{:.1} to {:.1}", bin.from, bin.to))
        .number("Rows", |bin| whole(bin.rows as u64))
        .number("Predicted", |bin| percent(bin.predicted))
        .number("Failed", |bin| percent(bin.observed))
        .add_to(document);
    importance(&part.importance, document);
}

fn demand(report: &DemandReport, document: &mut Document) {
    let part = &report.evaluation;
    heading(Target::Demand { resource: report.resource }, part.training_rows, document);
    TableOf::all(&groups(part))
        .text("Jobs", |(jobs, _)| (*jobs).into())
        .number("Rows", |(_, e)| whole(e.rows as u64))
        .number("Mean use", |(_, e)| trimmed(e.mean_use, 4))
        .number("Mean error", |(_, e)| trimmed(e.mean_absolute_error, 4))
        .number("Last value's", |(_, e)| {
            e.last_value_error.map(|e| trimmed(e, 4)).unwrap_or_default()
        })
        .add_to(document);
    importance(&part.importance, document);
}

fn heading(target: Target, rows: Option<usize>, document: &mut Document) {
    let trained = rows.map(|rows| format!(", trained on {}", quantity(rows as u64, "row")));
    document.heading(format!("Predicting {target}{}", trained.unwrap_or_default()));
}

fn groups<T>(part: &Evaluation<T>) -> Vec<(&'static str, &T)> {
    let groups = [("all", &part.all_jobs), ("unseen", &part.unseen_jobs)].into_iter();
    groups.filter_map(|(name, scores)| Some((name, scores.as_ref()?))).collect()
}

fn importance(features: &[Importance], document: &mut Document) {
    let shown = features.iter().take(FEATURES_SHOWN);
    let shown: Vec<_> = shown.map(|f| format!("{} {}", f.feature, percent(f.share))).collect();
    document.facts((!shown.is_empty()).then(|| ("Importance", shown.join(", "))));
}
