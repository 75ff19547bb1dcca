//! Who may read the dashboard's data and use its solver.
//!
//! With a token, whoever presents it. Without one, only this machine: the port may be open to the
//! network for probes and metrics, and that must not open anything else.

use std::net::IpAddr;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::server::Connection;
use crate::token::Token;

/// A page of another site cannot send this without a CORS preflight, and none is ever granted.
const OWN_HEADER: &str = "x-spotwright-dashboard";

#[derive(Debug, PartialEq, Eq)]
enum Refusal {
    OtherSite,
    WrongToken,
    OtherMachine,
    OtherHost,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let why = match self {
            Self::WrongToken => {
                let (challenge, why) =
                    ([(WWW_AUTHENTICATE, "Bearer")], "the bearer token is missing or wrong");
                return (StatusCode::UNAUTHORIZED, challenge, why).into_response();
            }
            Self::OtherSite => "only the dashboard's own pages may ask this; use gRPC instead",
            Self::OtherMachine => {
                "this server has no token, so its dashboard is closed to other machines; \
                 use kubectl port-forward, or give it --token-file"
            }
            Self::OtherHost => {
                "this server has no token, so its dashboard answers only as localhost or 127.0.0.1; \
                 use one of those, or give it --token-file"
            }
        };
        (StatusCode::FORBIDDEN, why).into_response()
    }
}

/// Judges a request by its headers, before its body is read.
pub async fn guard(
    State(token): State<Option<Token>>,
    ConnectInfo(Connection { on_loopback, .. }): ConnectInfo<Connection>,
    request: Request,
    next: Next,
) -> Response {
    match admit(token.as_ref(), on_loopback, request.headers()) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    }
}

/// `on_loopback` is about our own address, since a mesh's proxy relays other machines from a loopback one.
fn admit(token: Option<&Token>, on_loopback: bool, headers: &HeaderMap) -> Result<(), Refusal> {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    match token {
        Some(token) if token.is_in(text(AUTHORIZATION.as_str())) => {}
        Some(_) => return Err(Refusal::WrongToken),
        None if !on_loopback => return Err(Refusal::OtherMachine),
        // A site that points its own name at 127.0.0.1 still sends that name.
        None if !text(HOST.as_str()).is_some_and(names_loopback) => return Err(Refusal::OtherHost),
        None => {}
    }
    let same_origin = text("sec-fetch-site").is_none_or(|site| site == "same-origin");
    if same_origin && headers.contains_key(OWN_HEADER) { Ok(()) } else { Err(Refusal::OtherSite) }
}

fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FROM_AFAR: bool = false;

    fn headers(authorization: &str) -> HeaderMap {
        [("host", "localhost:8480"), (OWN_HEADER, "1"), ("authorization", authorization)]
            .into_iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    }

    #[test]
    fn another_machine_needs_a_token_whatever_host_it_names() {
        assert_eq!(admit(None, !FROM_AFAR, &headers("")), Ok(()));
        assert_eq!(admit(None, FROM_AFAR, &headers("Bearer secret")), Err(Refusal::OtherMachine));

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "secret").unwrap();
        let token = Token::find(Some(file.path())).unwrap();
        assert_eq!(admit(token.as_ref(), FROM_AFAR, &headers("")), Err(Refusal::WrongToken));
        assert_eq!(admit(token.as_ref(), FROM_AFAR, &headers("Bearer secret")), Ok(()));
    }

    #[test]
    fn only_names_that_no_site_can_own_count_as_loopback() {
        for host in ["localhost", "LocalHost:80", "127.0.0.1:8480", "127.0.0.2", "[::1]:8480"] {
            assert!(names_loopback(host), "{host}");
        }
        for host in ["", "localhost.example", "127.0.0.1.example:8480", "0.0.0.0", "localhost@a"] {
            assert!(!names_loopback(host), "{host}");
        }
    }
}
