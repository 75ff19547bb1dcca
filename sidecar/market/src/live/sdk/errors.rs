//! From the SDK's errors to [`Failure`]s, leaving behind every text that a server wrote.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};

use crate::live::failure::{causes, unreachable};
use crate::live::{Failure, Source};

pub(super) fn from_sdk<E>(error: &SdkError<E>, source: Source) -> Failure
where
    E: ProvideErrorMetadata + Error + 'static,
{
    if let Some(code) = error.code() {
        return Failure::from_code(code, source.origin());
    }
    if causes(error).any(|cause| cause.is::<CredentialsError>()) {
        return Failure::NoCredentials;
    }
    match (error, error.raw_response().map(|response| response.status())) {
        (SdkError::TimeoutError(_), _) => Failure::TimedOut,
        (SdkError::DispatchFailure(failure), _) if failure.is_timeout() => Failure::TimedOut,
        (_, Some(status)) if status.is_success() => {
            Failure::Unusable("it could not be parsed".into())
        }
        (_, Some(status)) => Failure::Rejected(format!("HTTP {}", status.as_u16())),
        (_, None) => unreachable(error),
    }
}
