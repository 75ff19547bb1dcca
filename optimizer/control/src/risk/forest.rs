//! Boosted trees, whoever trained them.
//!
//! A tree is its nodes in preorder: a split, all of its left side, then all of its right. No list of
//! that form has a cycle. Arithmetic is in `f32` and a missing value is NaN, both as in XGBoost.

use serde::{Deserialize, Serialize};

/// Far deeper than boosting is ever run.
const MAX_DEPTH: usize = 64;
/// Millions of such leaves still have a finite sum.
const MAX_LEAF: f32 = 1e30;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TreeError {
    #[error("a tree is cut short, or has nodes after its last leaf")]
    Unbalanced,
    #[error("a tree refers to node {0}, which it lacks")]
    Dangling(usize),
    #[error("a tree reaches node {0} twice, so it has a cycle or a shared branch")]
    Cycle(usize),
    #[error("a tree is over {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("a tree has a leaf or a threshold that is not a usable number")]
    NotANumber,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a leaf's value, or a split as [feature, threshold, missingGoesLeft]"
)]
pub enum Node {
    Leaf(f32),
    /// A feature, the threshold below which it goes left, and whether a missing value does.
    Split(u32, f32, bool),
}

/// A node as libraries store it. The children of a leaf are not read.
pub struct LinkedNode {
    pub node: Node,
    pub left: usize,
    pub right: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Node>", into = "Vec<Node>")]
pub struct Tree {
    /// Each with the index of its right child. The left one comes next.
    nodes: Vec<(Node, usize)>,
}

impl Tree {
    /// The tree that can be reached from node 0.
    pub fn from_links(nodes: &[LinkedNode]) -> Result<Self, TreeError> {
        let (mut preorder, mut reached, mut next) = (Vec::new(), vec![false; nodes.len()], vec![0]);
        while let Some(at) = next.pop() {
            let linked = nodes.get(at).ok_or(TreeError::Dangling(at))?;
            if std::mem::replace(&mut reached[at], true) {
                return Err(TreeError::Cycle(at));
            }
            preorder.push(linked.node);
            if let Node::Split(..) = linked.node {
                next.extend([linked.right, linked.left]);
            }
        }
        preorder.try_into()
    }

    fn leaf(&self, features: &[f32]) -> f32 {
        let mut at = 0;
        loop {
            match self.nodes[at] {
                (Node::Leaf(value), _) => return value,
                (Node::Split(feature, threshold, missing_goes_left), right) => {
                    let value = features.get(feature as usize).copied().unwrap_or(f32::NAN);
                    let left = if value.is_nan() { missing_goes_left } else { value < threshold };
                    at = if left { at + 1 } else { right };
                }
            }
        }
    }
}

impl TryFrom<Vec<Node>> for Tree {
    type Error = TreeError;

    fn try_from(preorder: Vec<Node>) -> Result<Self, TreeError> {
        let mut nodes: Vec<(Node, usize)> = Vec::with_capacity(preorder.len());
        // The splits whose right side has yet to begin, each with its children's depth.
        let mut open = Vec::new();
        let mut depth = Some(0);
        for node in preorder {
            let here = depth.ok_or(TreeError::Unbalanced)?;
            nodes.push((node, 0));
            depth = match node {
                Node::Split(..) if here == MAX_DEPTH => return Err(TreeError::TooDeep),
                Node::Split(_, threshold, _) if !threshold.is_nan() => {
                    open.push((nodes.len() - 1, here + 1));
                    Some(here + 1)
                }
                Node::Leaf(value) if value.abs() <= MAX_LEAF => open.pop().map(|(split, depth)| {
                    nodes[split].1 = nodes.len();
                    depth
                }),
                _ => return Err(TreeError::NotANumber),
            };
        }
        if depth.is_some() { Err(TreeError::Unbalanced) } else { Ok(Self { nodes }) }
    }
}

impl From<Tree> for Vec<Node> {
    fn from(tree: Tree) -> Self {
        tree.nodes.into_iter().map(|(node, _)| node).collect()
    }
}

/// What turns the sum of the leaves into a prediction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Link {
    Logistic,
    Identity,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    pub link: Link,
    /// Where the sum starts.
    pub base: f32,
    pub trees: Vec<Tree>,
}

impl Forest {
    pub fn predict(&self, features: &[f32]) -> f64 {
        let sum = self.trees.iter().fold(self.base, |sum, tree| sum + tree.leaf(features));
        match self.link {
            Link::Logistic => 1.0 / (1.0 + (-f64::from(sum)).exp()),
            Link::Identity => sum.into(),
        }
    }

    /// The feature of each split.
    pub fn features(&self) -> impl Iterator<Item = usize> {
        self.trees.iter().flat_map(|tree| &tree.nodes).filter_map(|(node, _)| match node {
            Node::Split(feature, ..) => Some(*feature as usize),
            Node::Leaf(_) => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Node::{Leaf, Split};
    use super::*;

    #[test]
    fn a_value_at_the_threshold_goes_right_and_a_missing_one_where_it_is_told() {
        let nodes =
            vec![Split(0, 1.0, true), Split(1, 5.0, false), Leaf(1.0), Leaf(2.0), Leaf(3.0)];
        let trees = vec![nodes.try_into().unwrap()];
        let forest = Forest { link: Link::Identity, base: 10.0, trees };
        assert_eq!(forest.predict(&[0.0, 4.0]), 11.0);
        assert_eq!(forest.predict(&[f32::NAN, f32::NAN]), 12.0);
        assert_eq!(forest.predict(&[1.0, 0.0]), 13.0);
    }

    #[test]
    fn refuses_a_list_that_is_no_tree() {
        let split = Split(0, 1.0, true);
        let deep = [vec![split; 65], vec![Leaf(0.0); 66]].concat();
        for (nodes, error) in [
            (vec![], TreeError::Unbalanced),
            (vec![split, Leaf(1.0)], TreeError::Unbalanced),
            (vec![Leaf(1.0), Leaf(1.0)], TreeError::Unbalanced),
            (vec![Leaf(f32::INFINITY)], TreeError::NotANumber),
            (deep, TreeError::TooDeep),
        ] {
            assert_eq!(Tree::try_from(nodes), Err(error));
        }
    }

    #[test]
    fn refuses_links_that_loop_or_lead_nowhere() {
        let tree = |left, right| {
            let root = LinkedNode { node: Split(0, 1.0, true), left, right };
            Tree::from_links(&[root, LinkedNode { node: Leaf(1.0), left: 0, right: 0 }])
        };
        assert_eq!(tree(1, 0), Err(TreeError::Cycle(0)));
        assert_eq!(tree(1, 1), Err(TreeError::Cycle(1)));
        assert_eq!(tree(1, 7), Err(TreeError::Dangling(7)));
    }
}
