//! KEDA's calls, from a client that knows the protocol only through reflection.

use std::process::Command;

use serde_json::{Value, json};
use spotwright_tests::cluster::Spotwright;
use spotwright_tests::tool;

use crate::stage::TOKEN;

fn call(replica: &Spotwright, method: &str, body: Value) -> Result<Value, String> {
    let (address, body) = (format!("127.0.0.1:{}", replica.grpc_port), body.to_string());
    let method = format!("externalscaler.ExternalScaler/{method}");
    let output =
        Command::new(tool("grpcurl")).args(["-plaintext", "-d", &body, &address, &method]).output();
    let output = output.unwrap();
    serde_json::from_slice(&output.stdout)
        .map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}

pub fn a_follower_serves_the_forecast_to_a_trigger_with_the_token(follower: &Spotwright) {
    let trigger = |scaler: &str, token: &str| {
        let metadata =
            json!({"predictiveScaler": scaler, "targetValue": "2.5", "tokenFromEnv": token});
        json!({"name": "any", "namespace": "default", "scalerMetadata": metadata})
    };
    let metrics = |trigger| call(follower, "GetMetrics", json!({"scaledObjectRef": trigger}));

    let spec = call(follower, "GetMetricSpec", trigger("hpa", TOKEN)).unwrap();
    assert_eq!(spec["metricSpecs"][0]["targetSizeFloat"], 2.5);
    assert_eq!(call(follower, "IsActive", trigger("hpa", TOKEN)).unwrap()["result"], true);
    spotwright_tests::cluster::wait_until("the forecast", || {
        let reply = metrics(trigger("hpa", TOKEN)).unwrap_or_default();
        reply["metricValues"][0]["metricValueFloat"]
            .as_f64()
            .is_some_and(|f| (990.0..1010.0).contains(&f))
    });
    assert!(metrics(trigger("hpa", "wrong")).unwrap_err().contains("Unauthenticated"));
    assert!(
        metrics(json!({"name": "hpa", "namespace": "default"}))
            .unwrap_err()
            .contains("Unauthenticated")
    );
    let error = metrics(trigger("nan", TOKEN)).unwrap_err();
    assert!(error.contains("Unavailable") && error.contains("NaN"), "{error}");
    assert_eq!(follower.metric("spotwright_controller_leader", ""), 0.0);
}
