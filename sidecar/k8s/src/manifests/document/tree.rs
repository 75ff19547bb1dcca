//! One parsed value.

use std::rc::Rc;

use serde_json::Value;

use super::{MAX_DEPTH, too_deep};
use crate::error::{Error, Place};

/// A value and its line. Clones share their content, so an alias costs no memory.
#[derive(Debug, Clone)]
pub(crate) struct Tree {
    /// 0 where the source has no lines.
    pub(super) line: usize,
    pub(super) data: Data,
}

/// Scalars stay text until a field says what they are, so `cpu: 0.1` never passes through a float.
#[derive(Debug, Clone)]
pub(super) enum Data {
    Null,
    Scalar(Rc<str>),
    List(Rc<[Tree]>),
    Map(Rc<[(Rc<str>, Tree)]>),
}

impl Tree {
    /// Copies an object that came from the API server.
    pub fn from_json(value: &Value, place: &Place) -> Result<Self, Error> {
        Self::copy(value, MAX_DEPTH).ok_or_else(|| place.error(too_deep()))
    }

    fn copy(value: &Value, levels: usize) -> Option<Self> {
        let child = |value| Self::copy(value, levels.checked_sub(1)?);
        let data = match value {
            Value::Null => Data::Null,
            Value::String(text) => Data::Scalar(text.as_str().into()),
            Value::Bool(_) | Value::Number(_) => Data::Scalar(value.to_string().into()),
            Value::Array(items) => Data::List(items.iter().map(child).collect::<Option<_>>()?),
            Value::Object(entries) => Data::Map(
                entries
                    .iter()
                    // Half of a live object's size, and never read.
                    .filter(|(key, _)| *key != "managedFields")
                    .map(|(key, value)| Some((key.as_str().into(), child(value)?)))
                    .collect::<Option<_>>()?,
            ),
        };
        Some(Self { line: 0, data })
    }
}
