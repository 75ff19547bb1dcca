//! Objects by their keys, where one may be defined more than once.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt::Debug;

use super::warnings::Warnings;
use crate::error::{Place, some_of};
use crate::objects::identity::Key;

/// Which object a definition is of, and where it stands.
pub(super) struct Origin {
    pub key: Key,
    pub place: Place,
    pub has_generated_name: bool,
}

/// Objects of one sort. Of two with one key, the same one is kept whichever came first.
pub(super) struct Definitions<T> {
    named: BTreeMap<Key, Definition<T>>,
    /// Objects with `generateName`: each is a new one, whatever its prefix.
    generated: Vec<(Key, T)>,
}

struct Definition<T> {
    value: T,
    size: [u64; 2],
    /// Where it is defined, the kept definition first.
    places: Vec<Place>,
    conflicting: bool,
}

impl<T> Default for Definitions<T> {
    fn default() -> Self {
        Self { named: BTreeMap::new(), generated: Vec::new() }
    }
}

impl<T: Debug + PartialEq> Definitions<T> {
    pub fn put(&mut self, origin: Origin, value: T) {
        self.put_sized(origin, value, [0; 2]);
    }

    /// Of two different definitions, the one with the larger `size` is kept.
    pub fn put_sized(&mut self, origin: Origin, value: T, size: [u64; 2]) {
        let Origin { key, place, has_generated_name } = origin;
        if has_generated_name {
            return self.generated.push((key, value));
        }
        let kept = match self.named.entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Definition { value, size, places: vec![place], conflicting: false });
                return;
            }
        };
        let last = kept.places.len();
        kept.places.push(place);
        if kept.value != value {
            kept.conflicting = true;
            if (size, format!("{value:?}")) > (kept.size, format!("{:?}", kept.value)) {
                (kept.value, kept.size) = (value, size);
                kept.places.swap(0, last);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.generated.is_empty()
    }

    pub fn adopt(&mut self, other: Self) {
        self.named.extend(other.named);
        self.generated.extend(other.generated);
    }

    /// The objects, sorted by key and then by content. Each repeated definition is reported.
    pub fn into_sorted(self, warnings: &mut Warnings) -> Vec<(Key, T)> {
        let mut all = self.generated;
        all.sort_by_cached_key(|entry| format!("{entry:?}"));
        for (key, kept) in self.named {
            match kept.places.as_slice() {
                [used, others @ ..] if kept.conflicting => warnings.add(
                    &key,
                    format!(
                        "defined in different ways; the one at {used} is used, not {}",
                        some_of(others.iter())
                    ),
                ),
                [_, _, ..] => warnings.add(&key, "defined more than once, and counted once"),
                _ => {}
            }
            all.push((key, kept.value));
        }
        all.sort_by(|(a, _), (b, _)| a.cmp(b));
        all
    }
}
