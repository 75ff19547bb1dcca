//! Where `serve` listens, and what protects it there.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use spotwright_k8s::manifests::Text;
use tokio::net::TcpListener;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

use crate::failure::{Failure, root_cause};
use crate::token::Token;

/// A client that never finishes its handshake must not hold a socket for ever.
const HANDSHAKE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
#[group(id = "listeners")]
#[command(next_help_heading = "Listening")]
pub struct Args {
    /// Address of the gRPC service; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:50051", value_parser = address)]
    listen: SocketAddr,
    /// Address of the dashboard, /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8480", value_parser = address)]
    http: SocketAddr,
    /// Serve gRPC over TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let a client with a certificate from this PEM authority call KEDA's external scaler, and nothing else, without the token
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    keda_client_ca: Option<PathBuf>,
    /// Require the bearer token in this file [default: $SPOTWRIGHT_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Listen beyond loopback without TLS or a token
    #[arg(long)]
    allow_insecure: bool,
    /// Let only --http listen beyond loopback; it has no TLS, and its metrics need no token
    #[arg(long)]
    allow_remote_http: bool,
}

/// Bound sockets that accept nothing yet.
pub struct Listeners {
    pub grpc: TcpListener,
    pub http: TcpListener,
    /// For `kubectl port-forward`, which dials loopback, when `http` is on the pod's address alone.
    pub http_on_loopback: Option<TcpListener>,
    pub server: Server,
    pub token: Option<Token>,
}

impl Args {
    pub async fn bind(&self) -> Result<Listeners, Failure> {
        let token = Token::find(self.token_file.as_deref())?;
        self.check_exposure(token.is_some())?;
        let server = self.server()?;
        let bind = async |flag: &str, address: SocketAddr| {
            TcpListener::bind(address).await.map_err(|error| {
                Failure::failed(format!("{flag}: cannot listen on {address}: {error}"))
            })
        };
        let grpc = bind("--listen", self.listen).await?;
        let http = bind("--http", self.http).await?;
        let mut http_on_loopback = None;
        if let Some(address) = loopback_beside(http.local_addr().map_err(Failure::failed)?) {
            // Nobody asked for this port, so that it is taken must not stop the server.
            let bound = bind("the dashboard", address).await;
            http_on_loopback = bound.inspect_err(|error| tracing::warn!("{error}")).ok();
        }
        Ok(Listeners { grpc, http, http_on_loopback, server, token })
    }

    fn check_exposure(&self, has_token: bool) -> Result<(), Failure> {
        let exposed = |address: SocketAddr| {
            !self.allow_insecure && !address.ip().to_canonical().is_loopback()
        };
        if exposed(self.listen) && !(has_token && self.tls_cert.is_some()) {
            return Err(Failure::input(format!(
                "--listen {} is open to other machines; give --tls-cert, --tls-key and --token-file, or --allow-insecure",
                self.listen
            )));
        }
        if exposed(self.http) && !self.allow_remote_http {
            return Err(Failure::input(format!(
                "--http {} shows metrics to other machines, with no TLS or token; confirm with --allow-remote-http",
                self.http
            )));
        }
        Ok(())
    }

    fn server(&self) -> Result<Server, Failure> {
        let (Some(certificate), Some(key)) = (&self.tls_cert, &self.tls_key) else {
            return Ok(Server::builder());
        };
        let (certificate, key) = (Text::read(certificate)?, Text::read(key)?);
        let mut problem =
            format!("{} and {} are not a PEM certificate and its key", certificate.name, key.name);
        let identity = Identity::from_pem(certificate.text, key.text);
        let mut tls = ServerTlsConfig::new().identity(identity).timeout(HANDSHAKE);
        if let Some(authority) = &self.keda_client_ca {
            let authority = Certificate::from_pem(Text::read(authority)?.text);
            tls = tls.client_ca_root(authority).client_auth_optional(true);
            problem += ", or --keda-client-ca holds no authority";
        }
        let server = Server::builder().tls_config(tls);
        server.map_err(|error| Failure::input(format!("{problem}: {}", root_cause(&error))))
    }
}

/// The same port on loopback, unless `address` is reached there already.
fn loopback_beside(address: SocketAddr) -> Option<SocketAddr> {
    let own = address.ip().to_canonical();
    (!own.is_loopback() && !own.is_unspecified())
        .then(|| (Ipv4Addr::LOCALHOST, address.port()).into())
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or("write a host and a port, such as 127.0.0.1:50051")
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: Args,
    }

    /// Only judges the flags; nothing is bound.
    fn allowed(flags: &str, has_token: bool) -> bool {
        let command = Command::parse_from(["serve"].into_iter().chain(flags.split_whitespace()));
        command.args.check_exposure(has_token).is_ok()
    }

    #[test]
    fn grpc_beyond_loopback_needs_both_tls_and_a_token_or_the_flag() {
        assert!(allowed("", false));
        assert!(allowed("--listen [::1]:1", false));
        for open in ["--listen 0.0.0.0:1", "--listen [::]:1"] {
            let with_tls = format!("{open} --tls-cert a --tls-key b");
            assert!(!allowed(open, false));
            assert!(!allowed(open, true));
            assert!(!allowed(&with_tls, false));
            assert!(!allowed(&format!("{open} --allow-remote-http"), false));
            assert!(allowed(&with_tls, true));
            assert!(allowed(&format!("{open} --allow-insecure"), false));
        }
    }

    #[test]
    fn only_an_address_that_leaves_loopback_out_gets_a_second_listener() {
        let beside = |text: &str| loopback_beside(text.parse().unwrap()).map(|a| a.to_string());
        for pod in ["192.0.2.7:8480", "[2001:db8::7]:8480"] {
            assert_eq!(beside(pod).as_deref(), Some("127.0.0.1:8480"));
        }
        for reached in ["127.0.0.1:1", "[::1]:1", "0.0.0.0:1", "[::]:1"] {
            assert_eq!(beside(reached), None);
        }
    }

    #[test]
    fn http_beyond_loopback_needs_a_flag_even_when_grpc_is_protected() {
        assert!(!allowed("--http 0.0.0.0:1 --tls-cert a --tls-key b", true));
        assert!(allowed("--http 0.0.0.0:1 --allow-remote-http", false));
        assert!(allowed("--http 0.0.0.0:1 --allow-insecure", false));
    }
}
