//! A PredictiveScaler's forecast as a KEDA external scaler.
//!
//! It answers from the scaler's status, since KEDA keeps one connection, and that may be to a replica
//! that does not lead.

use std::convert::identity;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use spotwright_core::time::since;
use spotwright_k8s::cache::Cache;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::metadata::MetadataMap;
use tonic::{Extensions, Request, Response, Status};

use self::wire::external_scaler_server::ExternalScaler;
pub use self::wire::external_scaler_server::ExternalScalerServer;
use self::wire::{
    GetMetricSpecResponse, GetMetricsRequest, GetMetricsResponse, IsActiveResponse, MetricSpec,
    MetricValue, ScaledObjectRef,
};
use crate::scaling::report::QUIET_INTERVALS;

#[allow(clippy::all, reason = "generated code")]
mod wire {
    include!(concat!(env!("OUT_DIR"), "/externalscaler.rs"));
}

/// The encoded `FileDescriptorSet`, for server reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/keda.bin"));

const METRIC: &str = "spotwright-forecast";
/// A request is read before its token is known, so it must be small.
const MAX_REQUEST_BYTES: usize = 64 << 10;
/// Allows for slow queries, and for the replicas' clocks to differ.
const SLACK: Duration = Duration::from_secs(30);
const STREAM_POLL: Duration = Duration::from_secs(5);

/// Judges a call by its headers and its connection.
pub type Admit = Arc<dyn Fn(MetadataMap, &Extensions) -> Result<(), Status> + Send + Sync>;

#[derive(Clone)]
pub struct Keda {
    cache: watch::Receiver<Cache>,
    admit: Admit,
    shutdown: CancellationToken,
}

impl Keda {
    /// Streams end at `shutdown`.
    pub fn server(
        cache: watch::Receiver<Cache>,
        admit: Admit,
        shutdown: CancellationToken,
    ) -> ExternalScalerServer<Self> {
        ExternalScalerServer::new(Self { cache, admit, shutdown })
            .max_decoding_message_size(MAX_REQUEST_BYTES)
    }

    /// Returns the call's trigger. KEDA can send no header, so a token in the trigger's metadata stands in for one.
    fn admit<T>(
        &self,
        request: Request<T>,
        trigger: fn(T) -> ScaledObjectRef,
    ) -> Result<ScaledObjectRef, Status> {
        let (mut headers, extensions, message) = request.into_parts();
        let trigger = trigger(message);
        let token =
            ["tokenFromEnv", "token"].iter().find_map(|key| trigger.scaler_metadata.get(*key));
        if let Some(header) =
            token.and_then(|token| format!("Bearer {}", token.trim()).parse().ok())
        {
            headers.insert("authorization", header);
        }
        (self.admit)(headers, &extensions).map(|()| trigger)
    }

    /// A trigger reads only scalers of its own namespace.
    fn forecast(&self, trigger: &ScaledObjectRef, now: DateTime<Utc>) -> Result<f64, Status> {
        let name = trigger.scaler_metadata.get("predictiveScaler").unwrap_or(&trigger.name);
        let key = format!("{}/{name}", trigger.namespace);
        let unavailable = |why: &str| Status::unavailable(format!("{key} has no forecast: {why}"));
        let scalers = self.cache.borrow().scalers.clone();
        if !scalers.listed {
            return Err(unavailable("PredictiveScalers have not been listed yet"));
        }
        let scaler = scalers.get(&key).ok_or_else(|| {
            Status::not_found(format!(
                "there is no PredictiveScaler {key}; name one in predictiveScaler"
            ))
        })?;
        let Some(decision) = &scaler.status.last_decision else {
            let first = scaler.status.conditions.first();
            return Err(unavailable(
                first.map_or("it has not decided yet", |ready| &ready.message),
            ));
        };
        let interval = scaler.spec.interval().map_err(|error| unavailable(&error))?;
        let made = DateTime::from_timestamp(decision.time.0.as_second(), 0).unwrap_or_default();
        if since(made, now) > interval * (QUIET_INTERVALS + 1) + SLACK {
            return Err(unavailable(&format!("its last decision was at {made}")));
        }
        decision.forecast.ok_or_else(|| unavailable(&decision.message))
    }

    /// Always, unless the trigger asks for scaling to zero: a workload with no pod reports no requests.
    fn is_needed(&self, trigger: &ScaledObjectRef) -> Result<bool, Status> {
        match number(trigger, "activationTargetValue")? {
            Some(least) => Ok(self.forecast(trigger, Utc::now())? > least),
            None => Ok(true),
        }
    }
}

fn number(trigger: &ScaledObjectRef, key: &str) -> Result<Option<f64>, Status> {
    let parse = |text: &String| {
        let number = text.trim().parse().ok().filter(|n: &f64| n.is_finite() && *n >= 0.0);
        number.ok_or_else(|| {
            Status::invalid_argument(format!("{key}: {text:?} is not a number of 0 or more"))
        })
    };
    trigger.scaler_metadata.get(key).map(parse).transpose()
}

#[tonic::async_trait]
impl ExternalScaler for Keda {
    type StreamIsActiveStream = BoxStream<'static, Result<IsActiveResponse, Status>>;

    async fn get_metric_spec(
        &self,
        request: Request<ScaledObjectRef>,
    ) -> Result<Response<GetMetricSpecResponse>, Status> {
        let trigger = self.admit(request, identity)?;
        let target =
            number(&trigger, "targetValue")?.filter(|target| *target > 0.0).ok_or_else(|| {
                Status::invalid_argument(
                    "set targetValue to the requests a second that one replica should get",
                )
            })?;
        let spec = MetricSpec {
            metric_name: METRIC.into(),
            target_size: (target as i64).max(1),
            target_size_float: target,
        };
        Ok(Response::new(GetMetricSpecResponse { metric_specs: vec![spec] }))
    }

    async fn get_metrics(
        &self,
        request: Request<GetMetricsRequest>,
    ) -> Result<Response<GetMetricsResponse>, Status> {
        let trigger = self.admit(request, |asked| asked.scaled_object_ref.unwrap_or_default())?;
        let forecast = self.forecast(&trigger, Utc::now())?;
        let value = MetricValue {
            metric_name: METRIC.into(),
            metric_value: forecast.ceil() as i64,
            metric_value_float: forecast,
        };
        Ok(Response::new(GetMetricsResponse { metric_values: vec![value] }))
    }

    async fn is_active(
        &self,
        request: Request<ScaledObjectRef>,
    ) -> Result<Response<IsActiveResponse>, Status> {
        let trigger = self.admit(request, identity)?;
        Ok(Response::new(IsActiveResponse { result: self.is_needed(&trigger)? }))
    }

    async fn stream_is_active(
        &self,
        request: Request<ScaledObjectRef>,
    ) -> Result<Response<Self::StreamIsActiveStream>, Status> {
        let trigger = self.admit(request, identity)?;
        let changes =
            stream::unfold((self.clone(), trigger, None), |(keda, trigger, last)| async move {
                loop {
                    match keda.is_needed(&trigger) {
                        Ok(result) if Some(result) == last => tokio::time::sleep(STREAM_POLL).await,
                        answer => {
                            let last = answer.as_ref().ok().copied();
                            let reply = answer.map(|result| IsActiveResponse { result });
                            return Some((reply, (keda, trigger, last)));
                        }
                    }
                }
            });
        Ok(Response::new(changes.take_until(self.shutdown.clone().cancelled_owned()).boxed()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spotwright_k8s::conditions::stamp;
    use tonic::Code;

    use super::*;
    use crate::scaling::queries::tests::scaler;

    /// Knows the scaler `default/web`, which has just decided.
    fn keda(forecast: Option<f64>) -> Keda {
        let decision = json!({
            "time": stamp(Utc::now()), "replicas": 4, "desiredReplicas": 4, "replicasAhead": 4, "forecast": forecast,
            "targetCpuPercent": 75, "cooldown": "3m", "reason": "", "message": "the value is NaN",
        });
        let web = scaler(|object| object["status"] = json!({"lastDecision": decision}));
        let cache =
            Cache { scalers: [("default/web", web)].into_iter().collect(), ..Cache::default() };
        let cache = watch::channel(cache).1;
        Keda { cache, admit: Arc::new(|_, _| Ok(())), shutdown: CancellationToken::new() }
    }

    fn trigger(namespace: &str, metadata: &[(&str, &str)]) -> ScaledObjectRef {
        let scaler_metadata =
            metadata.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        ScaledObjectRef { name: "web".into(), namespace: namespace.into(), scaler_metadata }
    }

    #[test]
    fn bad_data_and_a_silent_leader_give_an_error_and_never_a_low_figure() {
        let (web, now) = (trigger("default", &[]), Utc::now());
        assert_eq!(keda(Some(12.5)).forecast(&web, now).unwrap(), 12.5);
        let bad = keda(None).forecast(&web, now).unwrap_err();
        assert_eq!(bad.message(), "default/web has no forecast: the value is NaN");
        let stale = keda(Some(12.5)).forecast(&web, now + Duration::from_mins(10)).unwrap_err();
        assert_eq!((bad.code(), stale.code()), (Code::Unavailable, Code::Unavailable));
    }

    #[test]
    fn a_trigger_cannot_name_a_scaler_of_another_namespace() {
        for name in ["web", "default/web", "../default/web"] {
            let foreign = trigger("other", &[("predictiveScaler", name)]);
            assert_eq!(
                keda(Some(1.0)).forecast(&foreign, Utc::now()).unwrap_err().code(),
                Code::NotFound
            );
        }
    }

    #[tokio::test]
    async fn a_workload_goes_to_zero_only_if_its_trigger_asks_for_that() {
        let keda = keda(Some(0.0));
        assert!(keda.is_needed(&trigger("default", &[])).unwrap());
        let asking = trigger("default", &[("activationTargetValue", "0.5")]);
        let mut changes = keda.stream_is_active(Request::new(asking)).await.unwrap().into_inner();
        assert!(!changes.next().await.unwrap().unwrap().result);
        keda.shutdown.cancel();
        assert!(changes.next().await.is_none());
    }
}
