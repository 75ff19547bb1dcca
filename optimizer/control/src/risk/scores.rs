//! How good predictions of failure are.
//!
//! AUCPR is average precision: `Σ (recall − last recall) × precision` over the distinct predictions,
//! highest first. Rows with equal predictions count together, so their order does not matter, and a
//! model that knows nothing scores the base rate.

use serde::Serialize;

const TOP: [usize; 3] = [10, 100, 1000];
const BINS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Scores {
    pub rows: usize,
    pub failures: usize,
    pub base_rate: f64,
    /// `None` unless both outcomes occur.
    pub aucpr: Option<f64>,
    pub precision_at: Vec<PrecisionAt>,
    /// The mean squared error of the probabilities.
    pub brier: f64,
    /// The mean distance between a row's bin's `predicted` and `observed`.
    pub calibration_error: f64,
    pub calibration: Vec<Bin>,
}

/// The share of the `k` riskiest rows that failed. A tie at the edge counts in proportion.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PrecisionAt {
    pub k: usize,
    pub precision: f64,
}

/// The rows with a prediction between `from` and `to`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub rows: usize,
    pub predicted: f64,
    pub observed: f64,
}

/// A probability, and whether the failure came.
type Outcome = (f64, bool);

impl Scores {
    /// `None` for no rows.
    pub fn of(mut outcomes: Vec<Outcome>) -> Option<Self> {
        if outcomes.is_empty() {
            return None;
        }
        outcomes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (rows, failures) = (outcomes.len(), failed(&outcomes));
        let calibration = calibration(&outcomes);
        let misses = calibration.iter().map(|b| (b.predicted - b.observed).abs() * b.rows as f64);
        let squares = outcomes.iter().map(|(risk, failed)| (risk - f64::from(*failed)).powi(2));
        let top = TOP.into_iter().filter(|k| *k <= rows);
        Some(Self {
            rows,
            failures,
            base_rate: failures as f64 / rows as f64,
            aucpr: (0 < failures && failures < rows).then(|| average_precision(&outcomes)),
            precision_at: top.map(|k| precision_at(&outcomes, k)).collect(),
            brier: squares.sum::<f64>() / rows as f64,
            calibration_error: misses.sum::<f64>() / rows as f64,
            calibration,
        })
    }
}

fn failed(outcomes: &[Outcome]) -> usize {
    outcomes.iter().filter(|(_, failed)| *failed).count()
}

fn ties(sorted: &[Outcome]) -> impl Iterator<Item = &[Outcome]> {
    sorted.chunk_by(|a, b| a.0 == b.0)
}

fn average_precision(sorted: &[Outcome]) -> f64 {
    let (mut seen, mut found, mut area) = (0, 0, 0.0);
    for tie in ties(sorted) {
        let hits = failed(tie);
        (seen, found) = (seen + tie.len(), found + hits);
        area += hits as f64 * found as f64 / seen as f64;
    }
    area / found as f64
}

fn precision_at(sorted: &[Outcome], k: usize) -> PrecisionAt {
    let (mut left, mut found) = (k, 0.0);
    for tie in ties(sorted) {
        let taken = left.min(tie.len());
        found += (failed(tie) * taken) as f64 / tie.len() as f64;
        left -= taken;
    }
    PrecisionAt { k, precision: found / k as f64 }
}

fn calibration(sorted: &[Outcome]) -> Vec<Bin> {
    let index = |outcome: &Outcome| ((outcome.0 * BINS as f64) as usize).min(BINS - 1);
    let bin = |rows: &[Outcome]| Bin {
        from: index(&rows[0]) as f64 / BINS as f64,
        to: (index(&rows[0]) + 1) as f64 / BINS as f64,
        rows: rows.len(),
        predicted: rows.iter().map(|(risk, _)| risk).sum::<f64>() / rows.len() as f64,
        observed: failed(rows) as f64 / rows.len() as f64,
    };
    sorted.chunk_by(|a, b| index(a) == index(b)).rev().map(bin).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_a_case_worked_by_hand() {
        let scores =
            Scores::of(vec![(0.1, false), (0.4, false), (0.35, true), (0.8, true)]).unwrap();
        assert!((scores.aucpr.unwrap() - (1.0 + 2.0 / 3.0) / 2.0).abs() < 1e-12);
        assert!((scores.brier - (0.01 + 0.16 + 0.4225 + 0.04) / 4.0).abs() < 1e-12);
        assert!((scores.calibration_error - (0.1 + 0.4 + 0.65 + 0.2) / 4.0).abs() < 1e-12);
        let bins: Vec<_> = scores.calibration.iter().map(|bin| (bin.from, bin.observed)).collect();
        assert_eq!(bins, [(0.1, 0.0), (0.3, 1.0), (0.4, 0.0), (0.8, 1.0)]);
    }

    #[test]
    fn a_model_that_knows_nothing_scores_the_base_rate_in_any_order() {
        let scores = Scores::of((0..100).map(|row| (0.5, row < 25)).collect()).unwrap();
        assert_eq!(scores.aucpr, Some(0.25));
        assert_eq!(scores.precision_at[0], PrecisionAt { k: 10, precision: 0.25 });
        assert_eq!(scores.precision_at.len(), 2);
    }

    #[test]
    fn one_class_has_no_aucpr() {
        assert_eq!(Scores::of(vec![(0.2, false), (1.0, false)]).unwrap().aucpr, None);
    }
}
