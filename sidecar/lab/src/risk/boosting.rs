//! Fits trees with the library forust, and takes them over into our own form.

use std::panic::{AssertUnwindSafe, catch_unwind};

use forust_ml::objective::ObjectiveType;
use forust_ml::sampler::SampleMethod;
use forust_ml::{GradientBooster, Matrix};
use spotwright_control::risk::{Forest, Link, LinkedNode, Node, Tree};
use spotwright_controllers::risk::model::Settings;

/// The forest, and the gain of its splits on each feature.
pub(crate) fn fit(
    rows: &[&[f32]],
    labels: &[f64],
    link: Link,
    settings: Settings,
) -> Result<(Forest, Vec<f32>), String> {
    let first = rows.first().ok_or("there is no row to train on")?;
    // A feature that never varies teaches nothing, and one that is always missing makes forust panic.
    let varies = |at: &usize| rows.iter().any(|row| row[*at].to_bits() != first[*at].to_bits());
    let columns: Vec<usize> = (0..first.len()).filter(varies).collect();
    if columns.is_empty() {
        return Err("no feature varies among the training rows".into());
    }
    let values: Vec<f64> =
        columns.iter().flat_map(|at| rows.iter().map(|row| f64::from(row[*at]))).collect();

    let mut booster = configured(link, settings, columns.len());
    let (matrix, weights) =
        (Matrix::new(&values, rows.len(), columns.len()), vec![1.0; rows.len()]);
    catch_unwind(AssertUnwindSafe(|| booster.fit(&matrix, labels, &weights, None)))
        .map_err(
            |_| "the boosting library cannot fit these rows; try more rows, or larger samples",
        )?
        .map_err(|error| format!("the boosting library refuses these rows: {error}"))?;

    let mut gains = vec![0.0; first.len()];
    let mut trees = Vec::new();
    for tree in &booster.trees {
        let mut nodes = Vec::new();
        for fitted in &tree.nodes {
            let (left, right) = (fitted.left_child, fitted.right_child);
            let node = if fitted.is_leaf {
                Node::Leaf(fitted.weight_value)
            } else {
                let feature = columns[fitted.split_feature];
                gains[feature] += fitted.split_gain;
                // Thresholds are values of the data, which are `f32` already, or the largest `f64`.
                let threshold = (fitted.split_value as f32).clamp(f32::MIN, f32::MAX);
                Node::Split(feature as u32, threshold, fitted.missing_node == left)
            };
            nodes.push(LinkedNode { node, left, right });
        }
        trees
            .push(Tree::from_links(&nodes).map_err(|error| format!("training diverged: {error}"))?);
    }
    Ok((Forest { link, base: booster.base_score as f32, trees }, gains))
}

fn configured(link: Link, settings: Settings, columns: usize) -> GradientBooster {
    let mut booster = GradientBooster::default();
    booster.objective_type = match link {
        Link::Logistic => ObjectiveType::LogLoss,
        Link::Identity => ObjectiveType::SquaredLoss,
    };
    booster.iterations = settings.rounds.into();
    booster.max_depth = settings.depth.into();
    booster.learning_rate = settings.learning_rate;
    booster.sample_method = SampleMethod::Random;
    booster.subsample = settings.row_sample;
    // forust rounds the number of columns down, even to none. Half a column absorbs rounding errors.
    let sampled = (columns as f32 * settings.column_sample).floor().max(1.0);
    booster.colsample_bytree = ((f64::from(sampled) + 0.5) / columns as f64).min(1.0);
    booster.seed = settings.seed.into();
    booster.parallel = false;
    booster
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: Settings = Settings {
        rounds: 60,
        depth: 3,
        learning_rate: 0.3,
        row_sample: 0.9,
        column_sample: 0.9,
        seed: 0,
    };

    #[test]
    fn learns_from_one_useful_feature_and_from_its_absence() {
        let feature = |n: i32| if n % 5 == 0 { f32::NAN } else { n as f32 };
        let rows: Vec<_> = (0..200).map(|n| [f32::NAN, 7.0, feature(n)]).collect();
        let labels: Vec<_> = (0..200).map(|n| f64::from(n % 5 == 0 || n < 50)).collect();
        let rows: Vec<&[f32]> = rows.iter().map(|row| &row[..]).collect();
        let (forest, gains) = fit(&rows, &labels, Link::Logistic, BRIEF).unwrap();
        let risk = |value| forest.predict(&[f32::NAN, 7.0, value]);
        assert!(risk(f32::NAN) > 0.9 && risk(11.0) > 0.9 && risk(151.0) < 0.1);
        assert!(gains[..2] == [0.0; 2] && gains[2] > 0.0);
    }

    #[test]
    fn a_sample_that_holds_no_row_is_survived() {
        let settings = Settings { row_sample: 0.01, ..BRIEF };
        match fit(&[&[0.0], &[1.0]], &[0.0, 1.0], Link::Logistic, settings) {
            Ok((forest, _)) => assert!(forest.predict(&[0.0]).is_finite()),
            Err(problem) => assert!(problem.contains("boosting library"), "{problem}"),
        }
    }
}
