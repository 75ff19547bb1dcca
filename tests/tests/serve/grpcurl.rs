//! A client that knows the protocol only through reflection.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use spotwright_proto::v1::PlanResponse;
use spotwright_tests::{Finished, Run, Server, fixture, spotwright, tool};

use crate::inputs::files;

fn grpcurl(server: &Server, body: Value, method: &str) -> Finished {
    server.grpcurl(&["-plaintext"], method, &body)
}

fn timeless(output: &Finished) -> PlanResponse {
    assert!(output.succeeded(), "{}", output.stderr);
    PlanResponse { solve_seconds: 0.0, ..serde_json::from_str(&output.stdout).unwrap() }
}

#[test]
fn manifests_alone_are_a_complete_call() {
    let server = Server::start(&[]);
    for (name, pods, gpus) in [("online-boutique.yaml", 12, 0), ("vllm-gpu.yaml", 1, 1)] {
        let path = fixture(&format!("manifests/{name}"));
        let manifests = fs::read_to_string(&path).unwrap();
        let plan = |body| timeless(&grpcurl(&server, body, "spotwright.v1.Optimizer/Plan"));
        let demand = plan(json!({"manifests": manifests})).demand.unwrap();
        assert_eq!((demand.pods, demand.gpus), (pods, gpus));

        let local = spotwright().arg("plan").arg(&path).args(["--timeout=1m", "-ojson"]).run();
        assert_eq!(plan(json!({"manifests": manifests, "timeoutSeconds": 60})), timeless(&local));
    }
}

#[test]
fn health_and_reflection_need_no_token() {
    let files = files();
    let server = Server::start(&["--token-file", &files.write("token", "secret")]);
    let list = Command::new(tool("grpcurl")).args(["-plaintext", &server.address(), "list"]).run();
    assert!(list.stdout.contains("spotwright.v1.Optimizer"));
    for service in ["", "spotwright.v1.Optimizer"] {
        let health = grpcurl(&server, json!({"service": service}), "grpc.health.v1.Health/Check");
        assert!(health.stdout.contains("\"SERVING\""), "{health:?}");
    }
    for method in ["Plan", "Compare", "Audit", "GetMarket", "WatchPlan"] {
        let refused = grpcurl(&server, json!({}), &format!("spotwright.v1.Optimizer/{method}"));
        assert!(refused.stderr.contains("Unauthenticated"), "{refused:?}");
    }
}
