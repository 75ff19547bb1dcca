//! JSON whose shape a test knows.

use serde_json::Value;

/// Each method panics on a value of another type, a missing one included.
pub trait Json {
    fn items(&self) -> &[Value];
    fn text(&self) -> &str;
    fn number(&self) -> f64;
}

impl Json for Value {
    #[track_caller]
    fn items(&self) -> &[Value] {
        self.as_array().expect("it is an array")
    }

    #[track_caller]
    fn text(&self) -> &str {
        self.as_str().expect("it is a string")
    }

    #[track_caller]
    fn number(&self) -> f64 {
        self.as_f64().expect("it is a number")
    }
}

/// `base` with the fields of `patch`, at any depth.
pub fn merged(mut base: Value, patch: Value) -> Value {
    let Value::Object(fields) = patch else { return patch };
    for (name, value) in fields {
        base[&name] = merged(base[&name].take(), value);
    }
    if base.is_null() { Value::Object(Default::default()) } else { base }
}
