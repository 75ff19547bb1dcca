//! The scaling guide's steps, as it prints them.

use std::fs;

use serde_json::{Value, json};
use spotwright_tests::cluster::objects::deployment;
use spotwright_tests::cluster::{Api, Chart, ControlPlane};
use spotwright_tests::{Run, read_text};

/// The rest of the guide's first line that has `start`.
fn in_guide(start: &str) -> String {
    let guide = read_text("docs/scaling.md");
    guide.lines().find_map(|line| Some(line.split_once(start)?.1.trim().to_owned())).unwrap()
}

#[test]
fn taking_replicas_out_of_a_manifest_leaves_the_pods_running() {
    let cluster = ControlPlane::start();
    let apply = |words: &str| cluster.kubectl("apply").words(words).succeeds();
    let (mut web, file) = (deployment("web", 7, "1", "1Gi"), cluster.directory().join("web.yaml"));
    fs::write(&file, web.to_string()).unwrap();
    apply("--filename web.yaml");

    web["spec"].as_object_mut().unwrap().remove("replicas");
    fs::write(&file, web.to_string()).unwrap();
    apply(&format!("set-last-applied {}", in_guide("kubectl apply set-last-applied")));
    apply("--filename web.yaml");
    assert_eq!(cluster.api().get(Api::DEPLOYMENTS, "web")["spec"]["replicas"], 7);
}

#[test]
fn kedas_certificate_opens_the_external_scaler_and_nothing_else() {
    let cluster = ControlPlane::start();
    Chart::install(&cluster, &["scaling.enabled=true,prometheus.url=http://unused"]);
    // KEDA checks the certificate against the address as it is written.
    let address = in_guide("scalerAddress:");
    let path = |name: &str| cluster.directory().join(name).display().to_string();
    for (name, host) in
        [("server", "spotwright.spotwright.svc"), ("keda", "keda"), ("stranger", "keda")]
    {
        let pair = rcgen::generate_simple_self_signed([host.into()]).unwrap();
        fs::write(path(&format!("{name}.pem")), pair.cert.pem()).unwrap();
        fs::write(path(&format!("{name}-key.pem")), pair.signing_key.serialize_pem()).unwrap();
    }
    let replica = cluster.serve_with("spotwright-0", |serve| {
        serve.env("SPOTWRIGHT_TOKEN", "a-token");
        serve.words("--scaling --prometheus-url=http://127.0.0.1:1");
        serve.args(["--tls-cert", &path("server.pem"), "--tls-key", &path("server-key.pem")]);
        serve.args(["--keda-client-ca", &path("keda.pem")])
    });
    let call = |client: Option<&str>, method: &str, body: &Value| {
        let (authority, host) = (path("server.pem"), address.split(':').next().unwrap());
        let pair = client.map(|name| [".pem", "-key.pem"].map(|end| path(&format!("{name}{end}"))));
        let mut flags = vec!["-cacert", &authority, "-authority", host];
        flags.extend(pair.iter().flat_map(|[cert, key]| ["-cert", cert, "-key", key]));
        let call = replica.grpcurl(&flags, method, body);
        (call.succeeded(), call.stderr)
    };
    let trigger =
        json!({"name": "web", "namespace": "default", "scalerMetadata": {"targetValue": "50"}});
    let spec = |client| call(client, "externalscaler.ExternalScaler/GetMetricSpec", &trigger);
    assert_eq!(spec(Some("keda")), (true, String::new()));
    assert!(spec(None).1.contains("Unauthenticated"));
    assert!(!spec(Some("stranger")).0);
    let (_, refusal) = call(Some("keda"), "spotwright.v1.Optimizer/GetMarket", &json!({}));
    assert!(refusal.contains("Unauthenticated"));
}
