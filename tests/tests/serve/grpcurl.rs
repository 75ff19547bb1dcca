//! A client that knows the protocol only through reflection.

use std::fs;
use std::process::{Command, Output};

use serde_json::{Value, json};
use spotwright_proto::v1::PlanResponse;
use spotwright_tests::{Server, fixture, spotwright, tool};

use crate::inputs::{Files, stderr, stdout};

fn grpcurl(server: &Server, body: Value, method: &str) -> Output {
    let mut grpcurl = Command::new(tool("grpcurl"));
    grpcurl
        .args(["-plaintext", "-d", &body.to_string(), &server.address(), method])
        .output()
        .unwrap()
}

fn timeless(output: &Output) -> PlanResponse {
    assert!(output.status.success(), "{}", stderr(output));
    PlanResponse { solve_seconds: 0.0, ..serde_json::from_slice(&output.stdout).unwrap() }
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

        let local = spotwright().arg("plan").arg(&path).args(["--timeout=1m", "-ojson"]).output();
        assert_eq!(
            plan(json!({"manifests": manifests, "timeoutSeconds": 60})),
            timeless(&local.unwrap())
        );
    }
}

#[test]
fn health_and_reflection_need_no_token() {
    let files = Files::new();
    let server = Server::start(&["--token-file", &files.write("token", "secret")]);
    let list =
        Command::new(tool("grpcurl")).args(["-plaintext", &server.address(), "list"]).output();
    assert!(stdout(&list.unwrap()).contains("spotwright.v1.Optimizer"));
    for service in ["", "spotwright.v1.Optimizer"] {
        let health = grpcurl(&server, json!({"service": service}), "grpc.health.v1.Health/Check");
        assert!(stdout(&health).contains("\"SERVING\""), "{health:?}");
    }
    for method in ["Plan", "Compare", "GetMarket", "WatchPlan"] {
        let refused = grpcurl(&server, json!({}), &format!("spotwright.v1.Optimizer/{method}"));
        assert!(stderr(&refused).contains("Unauthenticated"), "{refused:?}");
    }
}
