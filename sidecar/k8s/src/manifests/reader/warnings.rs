//! Warnings, each said once with the objects that it is about.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::some_of;

#[derive(Default)]
pub(super) struct Warnings(BTreeMap<String, BTreeSet<String>>);

impl Warnings {
    pub fn add(&mut self, subject: impl ToString, clause: impl Into<String>) {
        self.0.entry(clause.into()).or_default().insert(subject.to_string());
    }

    pub fn add_all(&mut self, subject: impl ToString, clauses: impl IntoIterator<Item = String>) {
        clauses.into_iter().for_each(|clause| self.add(subject.to_string(), clause));
    }

    pub fn into_lines(self) -> Vec<String> {
        self.0
            .into_iter()
            .map(|(clause, subjects)| format!("{}: {clause}", some_of(subjects.iter())))
            .collect()
    }
}
