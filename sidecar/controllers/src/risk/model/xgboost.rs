//! A model as XGBoost's `save_model` writes it, from 1.0 on.

use std::collections::BTreeSet;

use serde::Deserialize;
use spotwright_control::risk::{Forest, Link, LinkedNode, Node, Tree};
use spotwright_files::wording::quoted;

use super::{Model, Predictor, Provenance, Target};
use crate::risk::model::{Resource, Source};

/// A later major release may give these fields another meaning.
const NEWEST_MAJOR: u32 = 3;
const MAX_FEATURES: usize = 10_000;

#[derive(Deserialize)]
pub(super) struct Saved {
    version: (u32, u32, u32),
    learner: Learner,
}

#[derive(Deserialize)]
struct Learner {
    #[serde(default)]
    attributes: Attributes,
    #[serde(default)]
    feature_names: Vec<String>,
    gradient_booster: Booster,
    learner_model_param: Parameters,
    objective: Objective,
}

/// Ours, which a user sets with `Booster.set_attr`.
#[derive(Default, Deserialize)]
struct Attributes {
    horizon: Option<String>,
    target: Option<String>,
}

#[derive(Deserialize)]
struct Parameters {
    /// `5E-1`, or from 3.1 on `[5E-1]`.
    base_score: String,
    num_feature: String,
    num_target: Option<String>,
}

#[derive(Deserialize)]
struct Objective {
    name: String,
}

#[derive(Deserialize)]
struct Booster {
    name: String,
    model: Option<Trees>,
    /// DART wraps a booster, and weighs its trees.
    gbtree: Option<Box<Booster>>,
    #[serde(default)]
    weight_drop: Vec<f32>,
}

#[derive(Deserialize)]
struct Trees {
    #[serde(default)]
    trees: Vec<SavedTree>,
}

#[derive(Deserialize)]
struct SavedTree {
    /// −1 marks a leaf.
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<u32>,
    /// A split's threshold, or a leaf's value.
    split_conditions: Vec<f32>,
    default_left: Vec<Flag>,
    loss_changes: Vec<f32>,
    #[serde(default)]
    split_type: Vec<u8>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
enum Flag {
    Number(u8),
    /// Before 1.6.
    Boolean(bool),
}

pub(super) fn convert(Saved { version: (major, ..), learner }: Saved) -> Result<Model, String> {
    if major > NEWEST_MAJOR {
        return Err(format!(
            "it was saved by XGBoost {major}, and this Spotwright reads up to {NEWEST_MAJOR}"
        ));
    }
    let (target, link) = target(&learner)?;
    let parameters = learner.learner_model_param;
    if parameters.num_target.is_some_and(|targets| targets != "1") {
        return Err("it has several targets; save one model for each".into());
    }
    let width = parameters.num_feature.parse().ok().filter(|width| *width <= MAX_FEATURES);
    let width = width.ok_or_else(|| format!("num_feature is not a number up to {MAX_FEATURES}"))?;
    let score = parameters.base_score.trim_matches(['[', ']']).parse::<f32>().ok();
    let base =
        score.map(|score| if link == Link::Logistic { -(1.0 / score - 1.0).ln() } else { score });
    let base = base.filter(|base| base.is_finite()).ok_or_else(|| {
        format!("base_score {} does not suit the objective", quoted(&parameters.base_score))
    })?;

    let Booster { name, model, gbtree, weight_drop } = learner.gradient_booster;
    let saved = model
        .or(gbtree.and_then(|inner| inner.model))
        .filter(|_| name == "gbtree" || name == "dart");
    let saved =
        saved.ok_or_else(|| format!("the booster {} has no trees; use gbtree", quoted(&name)))?;
    if !weight_drop.is_empty() && weight_drop.len() != saved.trees.len() {
        return Err("its trees and their weights differ in length".into());
    }
    let mut gains = vec![0.0; width];
    let mut trees = Vec::new();
    for (at, tree) in saved.trees.iter().enumerate() {
        let tree = tree.convert(weight_drop.get(at).copied().unwrap_or(1.0), &mut gains);
        trees.push(tree.map_err(|problem| format!("tree {at}: {problem}"))?);
    }
    let (forest, jobs) = (Forest { link, base, trees }, BTreeSet::new());
    Ok(Model {
        trained_on: Provenance {
            source: Source::Xgboost,
            files: Vec::new(),
            clusters: Vec::new(),
            from: None,
            split_at: None,
            settings: None,
        },
        features: learner.feature_names,
        predictors: vec![Predictor { target, rows: None, change_from: None, gains, jobs, forest }],
    })
}

fn target(learner: &Learner) -> Result<(Target, Link), String> {
    let Attributes { horizon, target } = &learner.attributes;
    match learner.objective.name.as_str() {
        "binary:logistic" | "reg:logistic" => {
            let horizon = horizon.as_deref().map(humantime::parse_duration).transpose();
            let horizon = horizon.map_err(|_| "the attribute horizon is not a time such as 30m")?;
            Ok((Target::Failure { horizon_seconds: horizon.map(Target::seconds) }, Link::Logistic))
        }
        "reg:squarederror" | "reg:absoluteerror" | "reg:pseudohubererror" | "reg:quantileerror" => {
            let named = |resource: &Resource| {
                target.as_deref().unwrap_or("next_cpu") == resource.next_column()
            };
            let resource = Resource::ALL.into_iter().find(named);
            let resource = resource.ok_or("the attribute target is not next_cpu or next_memory")?;
            Ok((Target::Demand { resource }, Link::Identity))
        }
        other => Err(format!(
            "the objective {} is not supported; use binary:logistic for failure, or reg:squarederror for demand",
            quoted(other)
        )),
    }
}

impl SavedTree {
    fn convert(&self, weight: f32, gains: &mut [f32]) -> Result<Tree, String> {
        if self.split_type.iter().any(|kind| *kind != 0) {
            return Err("categorical splits are not supported; encode categories as numbers".into());
        }
        let linked = |(at, left): (usize, &i32)| {
            let value = *self.split_conditions.get(at)?;
            let (left, right) = (*left as usize, *self.right_children.get(at)? as usize);
            if self.left_children[at] == -1 {
                return Some(LinkedNode { node: Node::Leaf(value * weight), left, right });
            }
            let (feature, gain) = (*self.split_indices.get(at)?, self.loss_changes.get(at)?);
            if let Some(total) = gains.get_mut(feature as usize) {
                *total += gain;
            }
            let missing_goes_left = match *self.default_left.get(at)? {
                Flag::Number(number) => number != 0,
                Flag::Boolean(flag) => flag,
            };
            Some(LinkedNode { node: Node::Split(feature, value, missing_goes_left), left, right })
        };
        let nodes: Option<Vec<_>> = self.left_children.iter().enumerate().map(linked).collect();
        Tree::from_links(&nodes.ok_or("its lists differ in length")?)
            .map_err(|error| error.to_string())
    }
}
