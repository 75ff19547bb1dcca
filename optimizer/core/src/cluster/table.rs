//! Objects of one kind. A clone is cheap, and does not change with the original.

use std::collections::BTreeMap;
use std::sync::Arc;

pub type Rows<T> = BTreeMap<Arc<str>, Arc<T>>;

/// By `name` or `namespace/name`.
#[derive(Debug)]
pub struct Table<T> {
    pub rows: Arc<Rows<T>>,
    /// False until the first full list.
    pub listed: bool,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: Arc::default(), listed: false }
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self { rows: self.rows.clone(), listed: self.listed }
    }
}

impl<K: Into<Arc<str>>, T> FromIterator<(K, T)> for Table<T> {
    /// A full list.
    fn from_iter<I: IntoIterator<Item = (K, T)>>(rows: I) -> Self {
        let rows = rows.into_iter().map(|(key, row)| (key.into(), Arc::new(row))).collect();
        Self { rows: Arc::new(rows), listed: true }
    }
}

impl<T> Table<T> {
    pub fn get(&self, key: &str) -> Option<&Arc<T>> {
        self.rows.get(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<T>> {
        self.rows.values()
    }
}
