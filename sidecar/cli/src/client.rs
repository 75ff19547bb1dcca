//! `--server`: asks a running `serve`.

use std::error::Error;
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use prost::Message;
use spotwright_k8s::manifests::Text;
use spotwright_proto::v1::PlanRequest;
use spotwright_proto::v1::optimizer_client::OptimizerClient;
use spotwright_server::failure::{Failure, root_cause};
use spotwright_server::token::Token;
use spotwright_server::{MAX_REPLY_BYTES, MAX_REQUEST_BYTES, runtime, terminal};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Uri};
use tonic::{Code, Request, Response, Status};

/// For the connection, the TLS handshake and each keep-alive ping.
const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);
/// A CI job must end even when the server's queue does not move.
const DEADLINE: Duration = Duration::from_secs(600);
const ADDRESS_ADVICE: &str = "check the gRPC port, and whether it speaks http:// or https://";

#[derive(Debug, clap::Args)]
#[group(id = "client")]
#[command(next_help_heading = "Server")]
pub struct Args {
    /// Ask a running `serve`, such as http://127.0.0.1:50051, and plan on its market
    #[arg(long, value_name = "URL", conflicts_with_all = ["market", "cluster"])]
    pub server: Option<String>,
    /// Trust this PEM certificate authority in place of the system's
    #[arg(long, value_name = "FILE", requires = "server")]
    tls_ca: Option<PathBuf>,
    /// Present the bearer token in this file [default: $SPOTWRIGHT_TOKEN]
    #[arg(long, value_name = "FILE", requires = "server")]
    token_file: Option<PathBuf>,
}

impl Args {
    /// Connects to `url` and makes one call.
    pub fn ask<T>(
        &self,
        url: &str,
        message: PlanRequest,
        call: impl AsyncFnOnce(
            &mut OptimizerClient<Channel>,
            Request<PlanRequest>,
        ) -> Result<Response<T>, Status>,
    ) -> Result<T, Failure> {
        if message.encoded_len() > MAX_REQUEST_BYTES {
            return Err(Failure::input(format!(
                "the input is over a server's limit of {} MiB; plan without --server",
                MAX_REQUEST_BYTES >> 20
            )));
        }
        let uri = parse_url(url)?;
        let mut request = Request::new(message);
        request.set_timeout(DEADLINE);
        if let Some(token) = Token::find(self.token_file.as_deref())? {
            if !is_tls(&uri) && !is_loopback(&uri) {
                terminal::warn("the token is sent unencrypted; use an https:// server");
            }
            token.present(request.metadata_mut())?;
        }
        let endpoint = self.endpoint(uri)?;
        runtime::block_on(async {
            let channel = endpoint.connect().await.map_err(|error| {
                let cause = root_cause(&error);
                Failure::failed(format!("cannot reach {url}: {cause}; {ADDRESS_ADVICE}"))
            })?;
            let mut client =
                OptimizerClient::new(channel).max_decoding_message_size(MAX_REPLY_BYTES);
            let reply = call(&mut client, request).await;
            reply.map(Response::into_inner).map_err(|status| failure(url, &status))
        })
    }

    fn endpoint(&self, uri: Uri) -> Result<Endpoint, Failure> {
        let secure = is_tls(&uri);
        let host = host(&uri).to_owned();
        let endpoint = Endpoint::from(uri)
            .connect_timeout(NETWORK_TIMEOUT)
            .http2_keep_alive_interval(NETWORK_TIMEOUT)
            .keep_alive_timeout(NETWORK_TIMEOUT);
        let tls = ClientTlsConfig::new().domain_name(host).timeout(NETWORK_TIMEOUT);
        let tls = match (&self.tls_ca, secure) {
            (None, false) => return Ok(endpoint),
            (Some(_), false) => return Err(Failure::input("--tls-ca needs an https:// server")),
            (None, true) => tls.with_native_roots(),
            (Some(file), true) => tls.ca_certificate(Certificate::from_pem(Text::read(file)?.text)),
        };
        endpoint
            .tls_config(tls)
            .map_err(|error| Failure::input(format!("cannot set up TLS: {}", root_cause(&error))))
    }
}

/// A bare `host:port` is plain on loopback and TLS elsewhere.
fn parse_url(url: &str) -> Result<Uri, Failure> {
    let parsed = if url.contains("://") {
        url.parse().ok()
    } else {
        let local = format!("http://{url}").parse().ok().filter(is_loopback);
        local.or_else(|| format!("https://{url}").parse().ok())
    };
    let usable =
        |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && !host(uri).is_empty();
    let problem =
        format!("--server: {url:?} is not a URL; write one such as http://127.0.0.1:50051");
    parsed.filter(usable).ok_or(Failure::Input(problem))
}

fn is_tls(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn is_loopback(uri: &Uri) -> bool {
    host(uri) == "localhost" || host(uri).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn failure(url: &str, status: &Status) -> Failure {
    let message = status.message();
    let problem = match status.code() {
        Code::InvalidArgument => return Failure::input(message),
        Code::Unauthenticated => format!("{message}; set SPOTWRIGHT_TOKEN or give --token-file"),
        _ if status.source().is_some() => format!("{}; {ADDRESS_ADVICE}", root_cause(status)),
        // What a web server's 404 comes to.
        Code::Unimplemented => format!("{message}; {ADDRESS_ADVICE}"),
        _ => message.into(),
    };
    Failure::Failed(format!("{url}: {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_address_is_plain_only_on_loopback() {
        for (url, tls) in [("127.0.0.1:1", false), ("[::1]:1", false), ("plans.example:1", true)] {
            assert_eq!(is_tls(&parse_url(url).unwrap()), tls, "{url}");
        }
        for url in ["", "ftp://a", "http://", "a b"] {
            assert!(parse_url(url).is_err(), "{url}");
        }
    }
}
