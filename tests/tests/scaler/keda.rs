//! KEDA's calls, from a client that knows the protocol only through reflection.

use serde_json::{Value, json};
use spotwright_tests::Server;
use spotwright_tests::cluster::wait_until;

use crate::environment::TOKEN;

fn call(replica: &Server, method: &str, body: Value) -> Result<Value, String> {
    let call =
        replica.grpcurl(&["-plaintext"], &format!("externalscaler.ExternalScaler/{method}"), &body);
    serde_json::from_str(&call.stdout).map_err(|_| call.stderr)
}

pub fn a_follower_serves_the_forecast_to_a_trigger_with_the_token(follower: &Server) {
    let trigger = |scaler: &str, token: &str| {
        let metadata =
            json!({"predictiveScaler": scaler, "targetValue": "2.5", "tokenFromEnv": token});
        json!({"name": "any", "namespace": "default", "scalerMetadata": metadata})
    };
    let metrics = |trigger| call(follower, "GetMetrics", json!({"scaledObjectRef": trigger}));

    let spec = call(follower, "GetMetricSpec", trigger("hpa", TOKEN)).unwrap();
    assert_eq!(spec["metricSpecs"][0]["targetSizeFloat"], 2.5);
    assert_eq!(call(follower, "IsActive", trigger("hpa", TOKEN)).unwrap()["result"], true);
    wait_until("the forecast", || {
        let reply = metrics(trigger("hpa", TOKEN)).unwrap_or_default();
        reply["metricValues"][0]["metricValueFloat"]
            .as_f64()
            .is_some_and(|f| (990.0..1010.0).contains(&f))
    });
    assert!(metrics(trigger("hpa", "wrong")).unwrap_err().contains("Unauthenticated"));
    let tokenless = json!({"name": "hpa", "namespace": "default"});
    assert!(metrics(tokenless).unwrap_err().contains("Unauthenticated"));
    wait_until("a refusal that names the bad data", || {
        let error = metrics(trigger("nan", TOKEN)).unwrap_err();
        error.contains("Unavailable") && error.contains("NaN")
    });
    assert_eq!(follower.metric("spotwright_controller_leader", ""), 0.0);
}
