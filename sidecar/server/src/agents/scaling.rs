//! The scaling agent: PredictiveScalers, and the webhook that holds their floors.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use prometheus_client::registry::Registry;
use spotwright_controllers::scaling::{Scalers, webhook};
use spotwright_k8s::Connection;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tonic::transport::Server;

use super::Context;
use crate::failure::{Failure, root_cause};
use crate::server::{TimeoutListener, address, count_calls};
use crate::shared::Shared;

/// The API server has given up by then.
const HANDSHAKE: Duration = Duration::from_secs(3);
const MOST_HANDSHAKES: usize = 256;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "scaling-agent")]
pub struct Args {
    /// Run the cluster's PredictiveScalers, and serve their forecasts to KEDA
    #[arg(long, requires_all = ["cluster", "prometheus_url"])]
    scaling: bool,
    /// Address of the admission webhook by which a scaler holds a floor under an HPA
    #[arg(long, value_name = "ADDRESS", requires = "scaling", value_parser = address)]
    floor_webhook: Option<SocketAddr>,
}

/// With `--scaling`, spawns the agent on `shared.tasks`.
pub(super) async fn start(
    args: &Args,
    context: Context<'_>,
    registry: &mut Registry,
) -> Result<(), Failure> {
    let Context { cluster, prometheus, shared } = context;
    let (true, Some(cluster), Some(prometheus)) = (args.scaling, cluster, prometheus) else {
        return Ok(());
    };
    let certificate = match args.floor_webhook {
        Some(address) => Some(serve_webhook(address, cluster, shared).await?),
        None => None,
    };
    let (state, markets) = (shared.state.clone(), shared.clone());
    let market = Box::new(move || spotwright_controllers::nodes::Host::market(&markets));
    let scalers = Scalers::new(cluster, prometheus.clone(), state, market, certificate, registry);
    shared.scalers.get_or_init(|| cluster.informers.cache());
    shared.tasks.spawn(shared.shutdown.clone().run_until_cancelled_owned(Arc::new(scalers).run()));
    Ok(())
}

/// Returns its certificate, in PEM. A caller changes nothing, and learns less than the metrics show.
async fn serve_webhook(
    address: SocketAddr,
    cluster: &Connection,
    shared: &Shared,
) -> Result<String, Failure> {
    let failed = |error| Failure::failed(format!("--floor-webhook {address}: {error}"));
    let (acceptor, certificate) =
        self_signed(format!("spotwright.{}.svc", cluster.namespace)).map_err(failed)?;
    let listener = TcpListener::bind(address).await.map_err(|error| failed(error.into()))?;
    // tonic's own TLS offers only HTTP/2, and the API server calls a webhook only over HTTP/1.1.
    let sockets = TimeoutListener::new(listener, &shared.shutdown).incoming();
    let handshakes = sockets.map(move |socket| {
        let acceptor = acceptor.clone();
        async move { timeout(HANDSHAKE, acceptor.accept(socket.ok()?)).await.ok()?.ok() }
    });
    let incoming = handshakes
        .buffer_unordered(MOST_HANDSHAKES)
        .filter_map(|stream| std::future::ready(stream.map(std::io::Result::Ok)));
    let routes = webhook::routes(cluster.informers.cache(), shared.state.referee.clone());
    let serving = Server::builder()
        .accept_http1(true)
        .add_routes(count_calls(routes).into())
        .serve_with_incoming_shutdown(incoming, shared.shutdown.clone().cancelled_owned());
    shared.tasks.spawn(async move {
        if let Err(error) = serving.await {
            tracing::error!(error = root_cause(&error), "the floor's webhook has stopped");
        }
    });
    Ok(certificate)
}

fn self_signed(host: String) -> Result<(TlsAcceptor, String), Box<dyn std::error::Error>> {
    let issued = rcgen::generate_simple_self_signed([host])?;
    let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the provider that every other connection uses")]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![issued.cert.der().clone()], key.into())?;
    Ok((Arc::new(config).into(), issued.cert.pem()))
}
