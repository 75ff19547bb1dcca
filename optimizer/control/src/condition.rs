//! What a decision says of itself, for the conditions of a status.

/// Why a condition is false.
#[derive(Debug, Clone, PartialEq)]
pub struct Blocker {
    pub reason: &'static str,
    pub message: String,
}

impl Blocker {
    /// The reason that is the user's own choice, and so needs no warning.
    pub const OBSERVING: &str = "Observing";

    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Condition {
    /// Its `type`.
    pub kind: &'static str,
    /// Its reason if it is true.
    pub status: Result<&'static str, Blocker>,
}

impl Condition {
    /// True for `reason`, unless there is a `blocker`.
    pub fn new(kind: &'static str, reason: &'static str, blocker: Option<Blocker>) -> Self {
        Self { kind, status: blocker.map_or(Ok(reason), Err) }
    }

    /// `Ready` and `activity`, both false for one reason.
    pub fn not_ready(activity: &'static str, blocker: &Blocker) -> Vec<Self> {
        ["Ready", activity].map(|kind| Self { kind, status: Err(blocker.clone()) }).into()
    }
}
