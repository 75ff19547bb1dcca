//! Objects of one kind. A clone is cheap, and does not change with the original.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::time::{Time, since};

/// After a watch fails, what it shows is not acted on until it has had this long to catch up.
pub const CATCH_UP: Duration = Duration::from_secs(10);

pub type Rows<T> = BTreeMap<Arc<str>, Arc<T>>;

/// By `name` or `namespace/name`.
#[derive(Debug)]
pub struct Table<T> {
    pub rows: Arc<Rows<T>>,
    /// False until the first full list.
    pub listed: bool,
    /// When the watch last failed since that list, and why.
    pub failure: Option<(Time, Arc<str>)>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: Arc::default(), listed: false, failure: None }
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), listed: self.listed, failure: self.failure.clone() }
    }
}

impl<K: Into<Arc<str>>, T> FromIterator<(K, T)> for Table<T> {
    /// A full list.
    fn from_iter<I: IntoIterator<Item = (K, T)>>(rows: I) -> Self {
        let rows = rows.into_iter().map(|(key, row)| (key.into(), Arc::new(row))).collect();
        Self { rows: Arc::new(rows), listed: true, failure: None }
    }
}

impl<T> Table<T> {
    /// The rows, or why they may be out of date.
    pub fn current(&self, now: Time) -> Result<&Rows<T>, &str> {
        match &self.failure {
            Some((at, why)) if !self.listed || since(*at, now) < CATCH_UP => Err(why),
            _ if !self.listed => Err("the first lists are not in yet"),
            _ => Ok(&self.rows),
        }
    }

    /// Whether the first list has come, or failed.
    pub fn has_answered(&self) -> bool {
        self.listed || self.failure.is_some()
    }

    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.rows.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.rows.values()
    }
}
