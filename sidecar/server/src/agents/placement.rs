//! The placement agent: the scheduler extender and in-place resizing.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prometheus_client::registry::Registry;
use spotwright_controllers::placement::{Mode, Placement, Settings};
use spotwright_k8s::manifests::Text;
use tokio::net::TcpListener;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

use super::Context;
use crate::failure::{Failure, root_cause};
use crate::flags::{duration, short_duration};
use crate::server::{TimeoutListener, address, count_calls};
use crate::shared::Shared;

const HANDSHAKE: Duration = Duration::from_secs(10);

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "placement-agent")]
pub struct Args {
    /// Answer kube-scheduler as an extender, from forecast load
    #[arg(long, value_name = "MODE", num_args = 0..=1, default_missing_value = "observe")]
    #[arg(requires_all = ["cluster", "prometheus_url"])]
    placement: Option<ModeFlag>,
    /// Resize the pods that give bounds, in place
    #[arg(long, value_name = "MODE", num_args = 0..=1, default_missing_value = "observe")]
    #[arg(requires_all = ["cluster", "prometheus_url"])]
    resize: Option<ModeFlag>,
    /// Address of the extender; beyond loopback it needs --extender-tls
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8481", value_parser = address)]
    extender: SocketAddr,
    /// A folder with tls.crt, tls.key and ca.crt; only clients that this CA has signed may call the extender
    #[arg(long, value_name = "FOLDER", requires = "placement")]
    extender_tls: Option<PathBuf>,
    /// How often to read loads; a reading averages four times this, which must hold two scrapes
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = interval)]
    placement_interval: Duration,
    /// The load from which a node counts as overloaded
    #[arg(long, value_name = "PERCENT", default_value_t = 85)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    overload: u8,
    /// The mean latency from which a Ceph OSD counts as slow
    #[arg(long, value_name = "DURATION", default_value = "50ms", value_parser = short_duration)]
    slow_osd: Duration,
    /// How long a container must use under half of its request before that shrinks
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    shrink_after: Duration,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum ModeFlag {
    /// Change nothing, and log what would have been done
    Observe,
    /// Do it
    Act,
}

/// With `--placement` or `--resize`, spawns the agent on `shared.tasks`.
pub(super) async fn start(
    args: &Args,
    context: Context<'_>,
    registry: &mut Registry,
) -> Result<(), Failure> {
    let Context { cluster, prometheus, shared } = context;
    let is_on = args.placement.or(args.resize).is_some();
    let Some((cluster, prometheus)) = cluster.zip(prometheus).filter(|_| is_on) else {
        return Ok(());
    };
    let mode = |flag| match flag {
        ModeFlag::Observe => Mode::Observe,
        ModeFlag::Act => Mode::Act,
    };
    let settings = Settings {
        placing: args.placement.map(mode),
        resizing: args.resize.map(mode),
        interval: args.placement_interval,
        overload: f64::from(args.overload) / 100.0,
        slow_osd: args.slow_osd,
        patience: args.shrink_after,
    };
    let agent = Placement::new(settings, cluster.clone(), shared.state.clone(), registry);
    if args.placement.is_some() {
        serve_extender(args, &agent, shared).await?;
    }
    let work = agent.run(prometheus.clone());
    shared.tasks.spawn(shared.shutdown.clone().run_until_cancelled_owned(work));
    Ok(())
}

/// On tonic's server, which has the TLS that axum's lacks.
async fn serve_extender(args: &Args, agent: &Placement, shared: &Shared) -> Result<(), Failure> {
    let (address, mut server) =
        (args.extender, server(args.extender, args.extender_tls.as_deref())?);
    let listener = TcpListener::bind(address).await.map_err(|error| {
        Failure::failed(format!("--extender: cannot listen on {address}: {error}"))
    })?;
    let incoming = TimeoutListener::new(listener, &shared.shutdown).incoming();
    let serving = server
        .add_routes(count_calls(agent.extender()).into())
        .serve_with_incoming_shutdown(incoming, shared.shutdown.clone().cancelled_owned());
    shared.tasks.spawn(async move {
        if let Err(error) = serving.await {
            tracing::error!(error = root_cause(&error), "the extender has stopped");
        }
    });
    Ok(())
}

/// A caller learns nodes' loads and can sway the next decisions, so one from elsewhere needs a certificate.
fn server(address: SocketAddr, tls: Option<&Path>) -> Result<Server, Failure> {
    let server = Server::builder().accept_http1(true);
    let Some(folder) = tls else {
        return address.ip().to_canonical().is_loopback().then_some(server).ok_or_else(|| {
            Failure::input(format!(
                "--extender {address} is open to other machines; give --extender-tls"
            ))
        });
    };
    let pem = |name: &str| Text::read(&folder.join(name)).map(|file| file.text);
    let tls = ServerTlsConfig::new()
        .identity(Identity::from_pem(pem("tls.crt")?, pem("tls.key")?))
        .client_ca_root(Certificate::from_pem(pem("ca.crt")?))
        .timeout(HANDSHAKE);
    server.tls_config(tls).map_err(|error| {
        Failure::input(format!(
            "--extender-tls: {} does not hold a PEM certificate, its key and a CA: {}",
            folder.display(),
            root_cause(&error)
        ))
    })
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let sensible = Duration::from_secs(1)..=Duration::from_mins(5);
    duration(text).ok().filter(|time| sensible.contains(time)).ok_or("write a time from 1s to 5m")
}

#[cfg(test)]
mod tests {
    /// Only judges the address; nothing is bound.
    #[test]
    fn the_extender_stays_on_loopback_without_tls() {
        let allowed = |address: &str| super::server(address.parse().unwrap(), None).is_ok();
        assert_eq!(
            ["127.0.0.1:1", "[::1]:1", "0.0.0.0:1", "[::]:1"].map(allowed),
            [true, true, false, false]
        );
    }
}
