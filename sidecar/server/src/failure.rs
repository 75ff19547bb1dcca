//! The ways a command can fail, and the exit code of each.

use std::fmt::Display;
use std::process::ExitCode;

/// Why a command did not succeed. The text is for the user, and names the cause and the place.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// Something outside the user's input went wrong.
    #[error("{0}")]
    Failed(String),
    /// Bad usage or input.
    #[error("{0}")]
    Input(String),
    /// Some pods have no place, or the cheapest complete plan is over budget.
    #[error("{0}")]
    Incomplete(String),
    /// `--fail-on-increase` or `--fail-on-increase-usd` tripped.
    #[error("{0}")]
    CostIncrease(String),
}

impl Failure {
    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn input(cause: impl Display) -> Self {
        Self::Input(cause.to_string())
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Failed(_) => 1,
            Self::Input(_) => 2,
            Self::Incomplete(_) => 3,
            Self::CostIncrease(_) => 4,
        })
    }
}

impl From<spotwright_optimizer::Error> for Failure {
    fn from(error: spotwright_optimizer::Error) -> Self {
        match error {
            spotwright_optimizer::Error::Invalid { .. } => Self::input(error),
            _ => Self::failed(error),
        }
    }
}

impl From<spotwright_k8s::Error> for Failure {
    fn from(error: spotwright_k8s::Error) -> Self {
        Self::input(error)
    }
}

impl From<spotwright_files::Error> for Failure {
    fn from(error: spotwright_files::Error) -> Self {
        if error.is_bad_input() { Self::input(error) } else { Self::failed(error) }
    }
}

impl From<Failure> for tonic::Status {
    fn from(failure: Failure) -> Self {
        /// A status travels in a header, and clients refuse headers of over 8 KiB.
        const MAX_CHARS: usize = 600;
        let message: String = failure.to_string().chars().take(MAX_CHARS).collect();
        match failure {
            Failure::Input(_) => Self::invalid_argument(message),
            _ => Self::internal(message),
        }
    }
}

/// Transport errors say only "transport error"; the innermost cause says what happened.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
