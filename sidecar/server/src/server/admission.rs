//! Checks a call's token and notes its deadline, from its headers and before its body is read.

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
        let header = |name: &str| request.metadata().get(name)?.to_str().ok();
        if self.token.as_ref().is_some_and(|token| !token.is_in(header("authorization"))) {
            self.refused.inc();
            return Err(Status::unauthenticated("the bearer token is missing or wrong"));
        }
        let timeout = header("grpc-timeout").and_then(parse_timeout);
        if let Some(end) = timeout.and_then(|time| Instant::now().checked_add(time)) {
            request.extensions_mut().insert(Deadline(end));
        }
        Ok(request)
    }
}

/// tonic ends a call at its deadline, but does not tell the service when that is.
fn parse_timeout(header: &str) -> Option<Duration> {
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
        assert_eq!(parse_timeout("1500m"), Some(Duration::from_millis(1500)));
        assert_eq!(parse_timeout("2M"), Some(Duration::from_secs(120)));
        for header in ["", "S", "5", "-1S", "1é"] {
            assert_eq!(parse_timeout(header), None, "{header}");
        }
    }
}
