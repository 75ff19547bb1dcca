//! A running `spotwright serve`, alone or in a cluster.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use spotwright_proto::v1::optimizer_client::OptimizerClient;
use spotwright_proto::v1::referee_client::RefereeClient;
use spotwright_proto::v1::{Decision, ListDecisionsRequest};
use tonic::transport::Channel;

use crate::background::block_on;
use crate::cluster::{Process, free_port, scrape};
use crate::{Run, Scratch, isolated, spotwright, tool};

/// It listens on 127.0.0.1, and is killed when dropped.
pub struct Server {
    /// For its log, or to signal it.
    pub process: Process,
    /// Health, metrics and the dashboard.
    pub http_port: u16,
    pub grpc_port: u16,
    /// Holds the log of one that has no cluster.
    _logs: Option<Scratch>,
}

impl Server {
    /// Starts `serve` with `flags` and no cluster, and waits until it has printed its addresses.
    pub fn start(flags: &[&str]) -> Self {
        let mut server = Self::spawn(spotwright().arg("serve").args(flags), [0, 0]);
        let port = |process: &Process, name: &str| {
            let log = process.log();
            let (_, rest) = log.split_once(&format!("{name} listening on 127.0.0.1:"))?;
            rest.split_once('\n')?.0.parse().ok()
        };
        server.process.wait_until_ready(|process| port(process, "http").is_some());
        [server.http_port, server.grpc_port] =
            ["http", "grpc"].map(|name| port(&server.process, name).expect("it printed the port"));
        server
    }

    /// Starts `serve` on these HTTP and gRPC ports, and does not wait for it.
    pub(crate) fn spawn(serve: &mut Command, [http_port, grpc_port]: [u16; 2]) -> Self {
        let logs = Scratch::with(&[]);
        listen(serve, [http_port, grpc_port]);
        let process = Process::spawn(serve, &logs.folder().join("serve.log"));
        Self { process, http_port, grpc_port, _logs: Some(logs) }
    }

    /// Starts `serve` on free ports, and waits until it answers on the HTTP one.
    pub fn on_free_ports(serve: &mut Command, log: &Path) -> Self {
        let ports = [free_port(), free_port()];
        Self::on_ports(listen(serve, ports), ports, log)
    }

    /// Likewise for a command that names its HTTP and gRPC ports already.
    pub fn on_ports(serve: &mut Command, [http_port, grpc_port]: [u16; 2], log: &Path) -> Self {
        let mut process = Process::spawn(serve, log);
        process.wait_until_ready(|_| TcpStream::connect(("127.0.0.1", http_port)).is_ok());
        Self { process, http_port, grpc_port, _logs: None }
    }

    /// `127.0.0.1:PORT` of the gRPC service.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.grpc_port)
    }

    /// A client with a plain connection of its own.
    pub async fn client(&self) -> OptimizerClient<Channel> {
        let client = OptimizerClient::connect(format!("http://{}", self.address())).await;
        client.expect("the server accepts").max_decoding_message_size(usize::MAX)
    }

    /// A call by a client that knows the protocol only through reflection. `flags` say how to connect.
    pub fn grpcurl(
        &self,
        flags: &[&str],
        method: &str,
        body: &serde_json::Value,
    ) -> crate::Finished {
        let mut grpcurl = isolated(tool("grpcurl"));
        grpcurl.args(flags).args(["-d", &body.to_string(), &self.address(), method]).run()
    }

    /// The decision log, over gRPC.
    pub fn decisions(&self) -> Vec<Decision> {
        let client = RefereeClient::connect(format!("http://{}", self.address()));
        block_on(async {
            let request = ListDecisionsRequest { limit: 10_000, ..Default::default() };
            let reply = client.await.expect("it listens").list_decisions(request).await;
            reply.expect("it replies").into_inner().decisions
        })
    }

    /// The status and body of a GET on the HTTP port.
    pub fn get(&self, path: &str) -> (u16, String) {
        scrape::get(self.http_port, path).expect("it replies")
    }

    /// The sum of a metric's series whose labels contain `labels`, such as `reason="stuck"` or nothing.
    pub fn metric(&self, name: &str, labels: &str) -> f64 {
        scrape::sum(&self.get("/metrics").1, name, &[labels])
    }

    /// Whether it holds the Lease.
    pub fn leads(&self) -> bool {
        self.metric("spotwright_controller_leader", "") == 1.0
    }

    /// Waits until a counter has risen by `more`.
    pub fn await_more(&self, counter: &str, more: f64) {
        scrape::await_more(self.http_port, counter, "", more);
    }

    pub fn has_logged(&self, text: &str) -> bool {
        self.process.log().contains(text)
    }
}

fn listen(serve: &mut Command, [http, grpc]: [u16; 2]) -> &mut Command {
    serve.args([format!("--http=127.0.0.1:{http}"), format!("--listen=127.0.0.1:{grpc}")])
}
