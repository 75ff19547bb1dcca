//! Sparse vectors as lists of `(index, value)`. They are too short to be worth a map.

use std::ops::AddAssign;

/// The value of `key`, which is added as 0 if it is missing.
pub(super) fn entry<V: Default>(pairs: &mut Vec<(usize, V)>, key: usize) -> &mut V {
    let at = pairs.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
        pairs.push((key, V::default()));
        pairs.len() - 1
    });
    &mut pairs[at].1
}

/// Adds up neighbours with the same key.
pub(super) fn sum_by_key<V: AddAssign + Copy>(pairs: &mut Vec<(usize, V)>) {
    pairs.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
}
