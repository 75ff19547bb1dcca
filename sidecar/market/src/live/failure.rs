//! Why a source could not be read.
//!
//! A failure holds an error's code and never the server's message, which can quote the signed
//! request and with it the session token.

use std::error::Error;
use std::{io, iter};

/// Why a source could not be read. Safe to log.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The credential chain found nothing.
    #[error("no AWS credentials could be loaded; set AWS_PROFILE, or give the pod an IAM role")]
    NoCredentials,
    /// The credentials are expired or wrong.
    #[error("AWS rejected the credentials ({0}); renew them")]
    BadCredentials(String),
    /// The named IAM action is not allowed.
    #[error("permission {0} is missing")]
    Denied(&'static str),
    /// Too many requests.
    #[error("AWS is throttling requests")]
    Throttled,
    /// No answer came in time.
    #[error("no answer came in time")]
    TimedOut,
    /// No connection could be made.
    #[error("it is unreachable ({0})")]
    Unreachable(String),
    /// The account may ask for no more new score configurations today.
    #[error("AWS refused a new score configuration: the account's daily quota is used up")]
    ScoreQuota,
    /// The account may not ask about so many nodes.
    #[error("AWS refused to score more capacity than the account may launch")]
    TargetCapacity,
    /// Any other error, by its code or HTTP status.
    #[error("the server answered {0}")]
    Rejected(String),
    /// The answer cannot be trusted.
    #[error("the answer was unusable: {0}")]
    Unusable(String),
    /// The account's prices could not be read, and neither could the public feed's.
    #[error("{0}; and of the public feed: {1}")]
    Both(Box<Self>, Box<Self>),
    /// The ledger could not be read or written.
    #[error("the score ledger is unavailable, so no scores were asked for: {0}")]
    Ledger(String),
}

impl Failure {
    /// What an AWS error `code` means for a call that needs the IAM `action`.
    pub(crate) fn from_code(code: &str, action: &'static str) -> Self {
        let plain = code.len() <= 64 && code.chars().all(|c| c.is_ascii_alphabetic() || c == '.');
        let bare = code.strip_prefix("Client.").unwrap_or(code);
        match bare.strip_suffix("Exception").unwrap_or(bare) {
            "UnauthorizedOperation" | "AccessDenied" => Self::Denied(action),
            "AuthFailure"
            | "ExpiredToken"
            | "RequestExpired"
            | "InvalidClientTokenId"
            | "InvalidSignature"
            | "SignatureDoesNotMatch"
            | "UnrecognizedClient" => Self::BadCredentials(code.into()),
            "RequestLimitExceeded" | "Throttling" | "TooManyRequests" => Self::Throttled,
            "MaxConfigLimitExceeded" => Self::ScoreQuota,
            "TargetCapacityLimitExceeded" => Self::TargetCapacity,
            _ if plain => Self::Rejected(code.into()),
            _ => Self::Rejected("an unknown error".into()),
        }
    }
}

pub(super) fn unreachable(error: &(dyn Error + 'static)) -> Failure {
    // The system's and the TLS library's own words, such as "Connection refused".
    let cause = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>()).last();
    Failure::Unreachable(cause.map_or_else(|| "no connection".into(), ToString::to_string))
}

pub(super) fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| error.source())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_codes_with_and_without_the_exception_suffix() {
        for (code, failure) in [
            ("MaxConfigLimitExceeded", Failure::ScoreQuota),
            ("TargetCapacityLimitExceeded", Failure::TargetCapacity),
            ("AccessDenied", Failure::Denied("a:B")),
            ("Throttling", Failure::Throttled),
        ] {
            assert_eq!(Failure::from_code(code, "a:B"), failure);
            assert_eq!(Failure::from_code(&format!("{code}Exception"), "a:B"), failure);
        }
    }

    #[test]
    fn does_not_repeat_a_code_that_is_not_a_plain_word() {
        let failure = Failure::from_code("token=abc123\u{1b}[2J", "a:B");
        assert_eq!(failure.to_string(), "the server answered an unknown error");
    }
}
