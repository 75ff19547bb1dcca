//! The scaling guide's steps, as it prints them.

use std::fs;
use std::process::Command;

use serde_json::json;
use spotwright_tests::cluster::objects::deployment;
use spotwright_tests::cluster::{Api, Chart, ControlPlane, Spotwright};
use spotwright_tests::{repository, tool};

/// The rest of the guide's first line that has `start`.
fn in_guide(start: &str) -> String {
    let guide = fs::read_to_string(repository().join("docs/scaling.md")).unwrap();
    guide.lines().find_map(|line| Some(line.split_once(start)?.1.trim().to_owned())).unwrap()
}

#[test]
fn taking_replicas_out_of_a_manifest_leaves_the_pods_running() {
    let cluster = ControlPlane::start();
    let apply = |words: &str| {
        let mut kubectl = cluster.kubectl();
        let output =
            kubectl.current_dir(cluster.directory()).arg("apply").args(words.split(' ')).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    };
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
    let chart = Chart::install(&cluster, &["scaling.enabled=true,prometheus.url=http://unused"]);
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
    let replica = Spotwright::start(&cluster, &chart, "spotwright-0", |serve| {
        serve
            .env("SPOTWRIGHT_TOKEN", "a-token")
            .args(["--scaling", "--prometheus-url=http://127.0.0.1:1"]);
        serve.args(["--tls-cert", &path("server.pem"), "--tls-key", &path("server-key.pem")]);
        serve.args(["--keda-client-ca", &path("keda.pem")]);
    });
    let call = |client: Option<&str>, method: &str, body: &str| {
        let mut grpcurl = Command::new(tool("grpcurl"));
        grpcurl.env_clear().args(["-cacert", &path("server.pem"), "-d", body]);
        grpcurl.args(["-authority", address.split(':').next().unwrap()]);
        if let Some(name) = client {
            grpcurl.args([
                "-cert",
                &path(&format!("{name}.pem")),
                "-key",
                &path(&format!("{name}-key.pem")),
            ]);
        }
        let output =
            grpcurl.arg(format!("127.0.0.1:{}", replica.grpc_port)).arg(method).output().unwrap();
        (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
    };
    let trigger =
        json!({"name": "web", "namespace": "default", "scalerMetadata": {"targetValue": "50"}})
            .to_string();
    let spec = |client| call(client, "externalscaler.ExternalScaler/GetMetricSpec", &trigger);
    assert_eq!(spec(Some("keda")), (true, String::new()));
    assert!(spec(None).1.contains("Unauthenticated"));
    assert!(!spec(Some("stranger")).0);
    assert!(
        call(Some("keda"), "spotwright.v1.Optimizer/GetMarket", "{}").1.contains("Unauthenticated")
    );
}
