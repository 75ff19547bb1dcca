//! Runs a container's arguments with the local binary, doing the kubelet's part by hand.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use spotwright_tests::cluster::{Chart, free_port};
use spotwright_tests::{Json, spotwright};

pub const TOKEN: &str = "a-token-for-this-test-only";

/// A container's mounts under a local folder, and its ports moved to free ones on 127.0.0.1.
pub struct Sandbox {
    root: PathBuf,
    pub http_port: u16,
    pub grpc_port: u16,
}

impl Sandbox {
    /// Fills each of `mounts` as the Secrets and the ConfigMap in the docs would.
    pub fn new(root: &Path, mounts: &Value, market: &str) -> Self {
        let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let sandbox = Self { root: root.into(), http_port: free_port(), grpc_port: free_port() };
        for mount in mounts.items() {
            let folder = PathBuf::from(sandbox.path(mount["mountPath"].text()));
            fs::create_dir_all(&folder).unwrap();
            let files = match mount["name"].text().trim_start_matches("spotwright-") {
                "tls" => vec![
                    ("tls.crt", serving.cert.pem()),
                    ("tls.key", serving.signing_key.serialize_pem()),
                ],
                "token" => vec![("token", TOKEN.into())],
                "market" => vec![("market", market.into())],
                _ => vec![],
            };
            for (name, text) in files {
                fs::write(folder.join(name), text).unwrap();
            }
        }
        sandbox
    }

    pub fn path(&self, inside: &str) -> String {
        format!("{}{inside}", self.root.display())
    }

    pub fn command(&self, container: &Value, kubeconfig: &Path) -> Command {
        let mut command = spotwright();
        command.env("KUBECONFIG", kubeconfig);
        let mut arguments: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
        for variable in container["env"].items() {
            let name = variable["name"].text();
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].text() {
                "metadata.name" => "spotwright-0",
                "metadata.namespace" => Chart::NAMESPACE,
                "status.podIP" => "127.0.0.1",
                other => panic!("{name} reads the unexpected field {other}"),
            };
            command.env(name, value);
            arguments
                .iter_mut()
                .for_each(|text| *text = text.replace(&format!("$({name})"), value));
        }
        command.args(arguments.iter().map(|text| {
            text.replace("=/", &format!("={}", self.path("/")))
                .replace(":8480", &format!(":{}", self.http_port))
                .replace(":50051", &format!(":{}", self.grpc_port))
        }));
        command
    }
}
