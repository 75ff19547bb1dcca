//! `spotwright serve --cluster`, with no more rights than the chart gives it.

use std::net::TcpStream;
use std::process::Command;

use spotwright_proto::v1::referee_client::RefereeClient;
use spotwright_proto::v1::{Decision, ListDecisionsRequest};

use super::{Chart, ControlPlane, Process, Prometheus, free_port, scrape};

/// A running replica.
pub struct Spotwright {
    /// The process, for its id, its log or to signal it.
    pub process: Process,
    /// Health and metrics, on 127.0.0.1.
    pub http_port: u16,
    /// gRPC, on 127.0.0.1.
    pub grpc_port: u16,
}

impl Spotwright {
    /// Starts a replica as the pod `name`, and waits until it answers on its HTTP port.
    ///
    /// `configure` adds flags, such as `--market`, and environment. Replicas of one name share a log.
    pub fn start(
        cluster: &ControlPlane,
        chart: &Chart,
        name: &str,
        configure: impl FnOnce(&mut Command),
    ) -> Self {
        let (http_port, grpc_port) = (free_port(), free_port());
        let mut serve = crate::spotwright();
        serve
            .args(["serve", "--cluster"])
            .args([
                format!("--http=127.0.0.1:{http_port}"),
                format!("--listen=127.0.0.1:{grpc_port}"),
            ])
            .env("KUBECONFIG", &chart.kubeconfig)
            .env("POD_NAMESPACE", Chart::NAMESPACE)
            .env("POD_NAME", name);
        configure(&mut serve);
        let mut process =
            Process::spawn(&mut serve, &cluster.directory().join(format!("{name}.log")));
        process.wait_until_ready(|_| TcpStream::connect(("127.0.0.1", http_port)).is_ok());
        Self { process, http_port, grpc_port }
    }

    /// Adds the flags that have every agent act, each with a round every 10 s.
    pub fn with_every_agent(serve: &mut Command, prometheus: &Prometheus) {
        serve.args(["--scaling", "--placement=act", "--resize=act", "--risk=act"]);
        serve.args(["--placement-interval=10s", "--risk-interval=10s"]);
        serve.arg(format!("--extender=127.0.0.1:{}", free_port()));
        serve.arg(format!("--prometheus-url={}", prometheus.url()));
    }

    /// The status and body of a GET on the HTTP port.
    pub fn get(&self, path: &str) -> (u16, String) {
        scrape::get(self.http_port, path)
    }

    /// The decision log, over gRPC.
    pub fn decisions(&self) -> Vec<Decision> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime starts").block_on(async {
            let client = RefereeClient::connect(format!("http://127.0.0.1:{}", self.grpc_port));
            let request = ListDecisionsRequest { limit: 10_000, ..Default::default() };
            let reply = client.await.expect("it listens").list_decisions(request).await;
            reply.expect("it replies").into_inner().decisions
        })
    }

    /// The sum of a metric's series whose labels contain `labels`, such as `reason="stuck"` or nothing.
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        scrape::metric(self.http_port, name, labels)
    }
}
