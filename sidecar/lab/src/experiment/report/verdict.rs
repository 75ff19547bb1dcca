//! Which side is ahead on each metric, by the one [`RULE`].

use serde::Serialize;

use super::metrics::{METRICS, Metric, PENDING, UNSERVED, View, mean};
use crate::experiment::record::Kind;
use crate::experiment::{Pair, Record};

pub(super) const RULE: &str = "A side is ahead when its mean over the seeds is better by more than \
    the tolerance, and it is better in every seed. Otherwise the two are matched. A side that ends \
    with more pods pending, or is behind on a trace's demand, wins nothing by using less.";

/// The outcome for one metric, or for all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The experimental side is ahead.
    ExperimentalBetter,
    /// The baseline is ahead.
    BaselineAhead,
    /// No difference beyond the tolerance shows in every seed.
    Matched,
    /// Each side is ahead on some metric.
    Mixed,
    /// A figure is missing, or it would reward leaving work undone.
    NotCompared,
}

impl Verdict {
    /// As a reader sees it.
    pub fn label(self) -> &'static str {
        match self {
            Self::ExperimentalBetter => "experimental better",
            Self::BaselineAhead => "baseline ahead",
            Self::Matched => "matched",
            Self::Mixed => "mixed",
            Self::NotCompared => "not compared",
        }
    }
}

/// A side's figure over the seeds.
#[derive(Debug, Clone, Serialize)]
pub struct Spread {
    /// Over the seeds in which both sides have the figure.
    pub mean: f64,
    /// The lowest of those.
    pub min: f64,
    /// The highest.
    pub max: f64,
    /// Each of them, in the order of [`Comparison::seeds`].
    pub values: Vec<f64>,
}

/// One metric on both sides.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    #[serde(flatten)]
    pub metric: &'static Metric,
    /// The seeds in which both sides have the figure.
    pub seeds: Vec<u32>,
    /// `None` when there is no such seed.
    #[serde(flatten)]
    pub sides: Pair<Option<Spread>>,
    /// The largest difference of the means that counts as none.
    pub tolerance: f64,
    /// By the report's rule.
    pub verdict: Verdict,
    /// Why, where the means alone would suggest otherwise.
    pub note: Option<&'static str>,
}

pub(super) fn compare(record: &Record) -> Vec<Comparison> {
    let kind = record.setup.stimulus;
    let runs: Vec<_> =
        record.finished().map(|run| (run.seed, View::of(&run.sides, kind))).collect();
    // Only a trace has a demand.
    let metrics = METRICS.iter().filter(|metric| kind == Kind::Trace || metric.key != UNSERVED);
    let mut comparisons: Vec<_> = metrics.map(|metric| judge(metric, &runs)).collect();
    let backlog = comparisons.iter().find(|comparison| match kind {
        // Some demand is always over capacity, so only more than the tolerance counts.
        Kind::Trace => comparison.metric.key == UNSERVED && comparison.verdict != Verdict::Matched,
        Kind::Burst | Kind::Storm => comparison.metric.key == PENDING,
    });
    let backlog = backlog.map(|found| found.sides.map(|side| side.as_ref().map(|s| s.mean)));
    let unearned = match backlog.unwrap_or_default() {
        Pair { baseline, experimental } if experimental > baseline => Verdict::ExperimentalBetter,
        Pair { baseline, experimental } if baseline > experimental => Verdict::BaselineAhead,
        _ => return comparisons,
    };
    for comparison in &mut comparisons {
        // In a trace that is every metric: an autoscaler that asks for too few pods also has few that wait.
        let is_flattered = comparison.metric.flattered_by_backlog || kind == Kind::Trace;
        if is_flattered && comparison.verdict == unearned {
            comparison.verdict = Verdict::NotCompared;
            comparison.note = Some("the side with the better figure left more undone");
        }
    }
    comparisons
}

fn judge(metric: &'static Metric, runs: &[(u32, Pair<View>)]) -> Comparison {
    let (mut seeds, mut values) = (Vec::new(), Pair::<Vec<f64>>::default());
    for (seed, views) in runs {
        let figures = views.map(|view| (metric.value)(view).filter(|value| value.is_finite()));
        if let Some((baseline, experimental)) = figures.baseline.zip(figures.experimental) {
            seeds.push(*seed);
            // Adding zero turns the −0 of an empty sum into 0.
            values.baseline.push(baseline + 0.0);
            values.experimental.push(experimental + 0.0);
        }
    }
    let sides = values.map(|values| spread(values));
    let base = sides.baseline.as_ref().map_or(0.0, |spread| spread.mean);
    let tolerance = (metric.tolerance.0 * base.abs()).max(metric.tolerance.1);
    let sign = if metric.higher_is_better { 1.0 } else { -1.0 };
    let pairs = values.baseline.iter().zip(&values.experimental);
    let gains: Vec<_> =
        pairs.map(|(baseline, experimental)| sign * (experimental - baseline)).collect();
    let (verdict, note) = match mean(&gains) {
        None => (Verdict::NotCompared, Some("no seed has this figure for both sides")),
        Some(gain) if gain.abs() <= tolerance => (Verdict::Matched, None),
        Some(_) if gains.iter().all(|gain| *gain > 0.0) => (Verdict::ExperimentalBetter, None),
        Some(_) if gains.iter().all(|gain| *gain < 0.0) => (Verdict::BaselineAhead, None),
        Some(_) => (Verdict::Matched, Some("the means differ, but the seeds disagree")),
    };
    Comparison { metric, seeds, sides, tolerance, verdict, note }
}

fn spread(values: &[f64]) -> Option<Spread> {
    Some(Spread {
        mean: mean(values)?,
        min: values.iter().copied().reduce(f64::min)?,
        max: values.iter().copied().reduce(f64::max)?,
        values: values.to_vec(),
    })
}

fn count(metrics: &[Comparison], verdict: Verdict) -> usize {
    metrics.iter().filter(|metric| metric.verdict == verdict).count()
}

pub(super) fn overall(metrics: &[Comparison]) -> Verdict {
    let any = |verdict| count(metrics, verdict) > 0;
    match (any(Verdict::ExperimentalBetter), any(Verdict::BaselineAhead)) {
        (true, true) => Verdict::Mixed,
        (true, false) => Verdict::ExperimentalBetter,
        (false, true) => Verdict::BaselineAhead,
        (false, false) if any(Verdict::Matched) => Verdict::Matched,
        (false, false) => Verdict::NotCompared,
    }
}

pub(super) fn summary(metrics: &[Comparison], seeds: usize) -> String {
    use Verdict::{BaselineAhead, ExperimentalBetter, Matched, NotCompared};
    let parts: Vec<_> = [ExperimentalBetter, BaselineAhead, Matched, NotCompared]
        .into_iter()
        .filter(|verdict| count(metrics, *verdict) > 0)
        .map(|verdict| format!("{} on {}", verdict.label(), count(metrics, verdict)))
        .collect();
    let tally = format!("{} of {} metrics", parts.join(", "), metrics.len());
    match seeds {
        0 => "No seed has finished.".into(),
        1 => format!("In one seed: {tally}."),
        _ => format!("Over {seeds} seeds: {tally}."),
    }
}
