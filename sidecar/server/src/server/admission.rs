//! What is settled from a call's headers, before its body is read: its token and its deadline.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use tonic::service::Interceptor;
use tonic::{Request, Status};

use crate::token::Token;

/// When the caller stops waiting.
#[derive(Debug, Clone, Copy)]
pub struct Deadline(pub Instant);

#[derive(Clone)]
pub struct Admission {
    token: Option<Token>,
    refused: Counter,
}

impl Admission {
    pub fn new(token: Option<Token>, registry: &mut Registry) -> Self {
        let refused = Counter::default();
        let help = "Calls refused for a missing or wrong token";
        registry.register("grpc_unauthenticated", help, refused.clone());
        Self { token, refused }
    }
}

impl Interceptor for Admission {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if self.token.as_ref().is_some_and(|token| !token.is_presented(request.metadata())) {
            self.refused.inc();
            return Err(Status::unauthenticated("the bearer token is missing or wrong"));
        }
        let timeout = request.metadata().get("grpc-timeout").and_then(|value| value.to_str().ok());
        if let Some(end) = timeout.and_then(parse).and_then(|time| Instant::now().checked_add(time))
        {
            request.extensions_mut().insert(Deadline(end));
        }
        Ok(request)
    }
}

/// tonic ends a call at its deadline, but does not tell the service when that is.
fn parse(header: &str) -> Option<Duration> {
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_timeout_header_and_ignores_nonsense() {
        assert_eq!(parse("1500m"), Some(Duration::from_millis(1500)));
        assert_eq!(parse("2M"), Some(Duration::from_secs(120)));
        for header in ["", "S", "5", "-1S", "1é"] {
            assert_eq!(parse(header), None, "{header}");
        }
    }
}
