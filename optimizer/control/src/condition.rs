//! What a decision says of itself, for the conditions of a status.

/// Why a condition is false.
#[derive(Debug, Clone, PartialEq)]
pub struct Obstacle {
    pub reason: &'static str,
    pub message: String,
}

impl Obstacle {
    /// The reason that is the user's choice, and no trouble.
    pub const OBSERVING: &str = "Observing";

    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// A condition's type, its reason when true, and what makes it false.
pub type Finding = (&'static str, &'static str, Option<Obstacle>);
