//! A running `spotwright serve --live`.

use std::process::Command;
use std::time::{Duration, Instant};

use spotwright_proto::v1::optimizer_client::OptimizerClient;
use spotwright_proto::v1::{GetMarketRequest, GetMarketResponse, PlanRequest, PlanResponse};
use tonic::transport::Channel;

use crate::Server;
use crate::background::block_on;
use crate::cluster::free_port;

const PODS: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 40, \
    template: {spec: {containers: [{name: web, resources: {requests: {cpu: 1, memory: 2Gi}}}]}}}}";

/// A server whose market arrives some time after it starts.
pub struct Serve(pub Server);

impl Serve {
    /// Runs `command` on free ports.
    pub fn start(command: &mut Command) -> Self {
        Self(Server::spawn(command, [free_port(), free_port()]))
    }

    /// Tries `attempt` until it gives something.
    pub fn until<T>(&self, what: &str, attempt: impl Fn(&Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = attempt(self) {
                return found;
            }
            let is_late = start.elapsed().as_secs() >= 240;
            assert!(!is_late, "never saw {what}; the log:\n{}", self.0.process.log());
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    pub fn until_logged(&self, text: &str) {
        self.until(text, |serve| serve.0.has_logged(text).then_some(()));
    }

    /// Waits for a market with the source called `name`.
    pub fn market_with(&self, name: &str) -> GetMarketResponse {
        self.until(name, |serve| {
            let (client, request) = (serve.client(), GetMarketRequest::default());
            let reply = block_on(async { client.await?.get_market(request).await.ok() })?;
            let reply = reply.into_inner();
            reply.market.as_ref()?.sources.iter().any(|source| source.name == name).then_some(reply)
        })
    }

    /// A plan for 40 small pods, if the service gives one.
    pub fn plan(&self) -> Option<PlanResponse> {
        let request = PlanRequest {
            manifests: PODS.into(),
            timeout_seconds: Some(20.0),
            ..Default::default()
        };
        let client = self.client();
        block_on(async { Some(client.await?.plan(request).await.ok()?.into_inner()) })
    }

    /// `None` until it listens.
    fn client(&self) -> impl Future<Output = Option<OptimizerClient<Channel>>> + use<> {
        let connecting = OptimizerClient::connect(format!("http://{}", self.0.address()));
        async { connecting.await.ok() }
    }
}
