//! A stand-in for metrics-server and for pods' own exporters.
//!
//! `spotwright experiment` writes what its load model has each simulated pod use into the
//! ConfigMap `usage`. This serves those figures to the real HPA controller and to Prometheus.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use chrono::{SecondsFormat, Utc};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use kube::core::params::ListParams;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::server::TlsStream;

use crate::Background;
use crate::cluster::{Api, wait_until};

const API_SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
const API_SERVICE: &str = "v1beta1.metrics.k8s.io";
const CONFIG_MAP: &str = "usage";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    name: String,
    millicores: u32,
    bytes: u64,
    requests_per_second: f64,
}

fn usage(map: &ConfigMap) -> Vec<Usage> {
    let text = map.data.as_ref().and_then(|data| data.get("pods"));
    text.map_or_else(Vec::new, |text| serde_json::from_str(text).expect("the usage is a list"))
}

/// Serves `metrics.k8s.io` in a cluster until the result is dropped.
pub fn serve(api: &Api) -> Background {
    let routes = Router::new()
        .route("/apis/metrics.k8s.io/v1beta1", get(resources))
        .route("/apis/metrics.k8s.io/v1beta1/namespaces/{namespace}/pods", get(pods))
        .with_state(api.client());
    let server = Background::serve_on(None, TlsListener::new, routes);

    // Endpoints may not be on loopback, but an external name may.
    let spec = json!({"type": "ExternalName", "externalName": "127.0.0.1"});
    let service = json!({"metadata": {"name": "pod-metrics"}, "spec": spec});
    api.create("/api/v1/namespaces/kube-system/services", service);
    let spec = json!({
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "service": {"namespace": "kube-system", "name": "pod-metrics", "port": server.port},
        "insecureSkipTLSVerify": true,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    api.create(API_SERVICES, json!({"metadata": {"name": API_SERVICE}, "spec": spec}));
    wait_until("the metrics API", || api.holds(API_SERVICES, API_SERVICE, "Available"));
    server
}

async fn resources() -> Json<Value> {
    let pods = json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get", "list"]});
    Json(
        json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "metrics.k8s.io/v1beta1", "resources": [pods]}),
    )
}

async fn pods(
    State(client): State<Client>,
    Path(namespace): Path<String>,
) -> Result<Json<Value>, StatusCode> {
    let map = kube::Api::<ConfigMap>::namespaced(client, &namespace).get_opt(CONFIG_MAP).await;
    let map = map.map_err(|_| StatusCode::BAD_GATEWAY)?.unwrap_or_default();
    let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
    let item = |pod: Usage| {
        let usage = json!({"cpu": format!("{}m", pod.millicores), "memory": pod.bytes.to_string()});
        json!({
            "metadata": {"name": pod.name, "namespace": namespace},
            "timestamp": now,
            "window": "1s",
            "containers": [{"name": "load", "usage": usage}],
        })
    };
    let items: Value = usage(&map).into_iter().map(item).collect();
    Ok(Json(
        json!({"kind": "PodMetricsList", "apiVersion": "metrics.k8s.io/v1beta1", "metadata": {}, "items": items}),
    ))
}

/// The same figures as a page for Prometheus.
pub fn exposition(api: &Api) -> String {
    let named = ListParams::default().fields(&format!("metadata.name={CONFIG_MAP}")).match_any();
    let (mut cpu, mut requests) = (String::new(), String::new());
    for map in api.list_where("/api/v1/configmaps", named) {
        let map: ConfigMap = serde_json::from_value(map).expect("it is a ConfigMap");
        let namespace = map.metadata.namespace.as_deref().unwrap_or_default();
        for pod in usage(&map) {
            let labels = format!("{{namespace={namespace:?},pod={:?}}}", pod.name);
            let (cores, rate) = (f64::from(pod.millicores) / 1000.0, pod.requests_per_second);
            cpu += &format!("spotwright_experiment_cpu_cores{labels} {cores}\n");
            requests += &format!("spotwright_experiment_requests_per_second{labels} {rate}\n");
        }
    }
    cpu + &requests
}

/// The API server speaks only TLS to an aggregated API.
struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
}

impl TlsListener {
    fn new(tcp: TcpListener) -> Self {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]);
        let issued = issued.expect("a certificate is generated");
        let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
        #[expect(deprecated, reason = "ring is the provider that every other connection uses")]
        let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()
            .expect("the provider speaks TLS")
            .with_no_client_auth()
            .with_single_cert(vec![issued.cert.der().clone()], key.into())
            .expect("the key is the certificate's");
        Self { tcp, acceptor: Arc::new(config).into() }
    }
}

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            let (stream, address) = axum::serve::Listener::accept(&mut self.tcp).await;
            if let Ok(stream) = self.acceptor.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.tcp.local_addr()
    }
}
