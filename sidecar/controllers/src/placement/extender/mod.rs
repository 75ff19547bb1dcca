//! kube-scheduler's `filter` and `prioritize` calls.

mod wire;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use itertools::Itertools;
use spotwright_control::placement::Verdict;
use spotwright_control::referee::Agent;
use spotwright_core::cluster::LivePod;
use spotwright_k8s::objects::{PodReader, References};

use self::wire::Call;
use crate::placement::{Mode, Placement};

/// Some 3,000 whole nodes. The scheduler stops its search at 500 in the largest cluster.
const MAX_CALL_BYTES: usize = 32 << 20;
/// Skipped nodes that the log names for one pod.
const NAMED_SKIPS: usize = 3;
const NO_OPINION: Verdict = Verdict { skip: None, score: 0 };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Filter,
    Prioritize,
}

impl Placement {
    pub fn extender(&self) -> Router {
        let route = |verb| {
            post(
                move |State(agent): State<Self>, body: Bytes| async move { agent.answer(verb, &body) },
            )
        };
        Router::new()
            .route("/filter", route(Verb::Filter))
            .route("/prioritize", route(Verb::Prioritize))
            .layer(DefaultBodyLimit::max(MAX_CALL_BYTES))
            .with_state(self.clone())
    }

    fn answer(&self, verb: Verb, body: &[u8]) -> Response {
        let call = match Call::parse(body) {
            Ok(call) => call,
            Err(error) => {
                let error = format!("not kube-scheduler's ExtenderArgs: {error}");
                self.metrics.errors.add("extender", error.escape_debug());
                return (StatusCode::BAD_REQUEST, error).into_response();
            }
        };
        let (result, verdicts) = self.consult(verb, &call);
        let verdicts = verdicts.unwrap_or_else(|| vec![NO_OPINION; call.names.len()]);
        match verb {
            Verb::Filter => {
                self.metrics.pods.get_or_create(&[("result", result)]).inc();
                Json(call.filtered(&verdicts)).into_response()
            }
            Verb::Prioritize => Json(call.priorities(&verdicts)).into_response(),
        }
    }

    /// The result's name, and the verdicts if the scheduler is to follow them.
    fn consult(&self, verb: Verb, call: &Call) -> (&'static str, Option<Vec<Verdict>>) {
        let read = |pod| PodReader::default().read(&pod, &References::default()).ok()?;
        let pod = serde::Deserialize::deserialize(&call.pod).ok().and_then(read);
        let Some(pod) = pod else { return ("unreadable", None) };
        let acts =
            self.settings.placing == Some(Mode::Act) && self.state.referee.rules().paused.is_none();
        let (demand, overload) = (self.demand(), self.settings.overload);
        let ranked = self.tracker.lock().rank(
            &pod,
            &call.names,
            demand.as_deref(),
            overload,
            acts,
            self.now(),
        );
        let Some((verdicts, best)) = ranked else { return ("stale", None) };
        if verb == Verb::Filter {
            self.record(&pod, &call.names, &verdicts, best, acts);
        }
        if acts { ("judged", Some(verdicts)) } else { ("observed", None) }
    }

    fn record(
        &self,
        pod: &LivePod,
        names: &[String],
        verdicts: &[Verdict],
        best: &str,
        acts: bool,
    ) {
        let skips: Vec<_> =
            names.iter().zip(verdicts).filter_map(|(name, v)| Some((name, v.skip?))).collect();
        for (_, objection) in &skips {
            self.metrics.skips.get_or_create(&[("reason", objection.name())]).inc();
        }
        if acts && skips.is_empty() {
            return;
        }
        let (prefer, skip) = if acts { ("prefers", "skips") } else { ("would prefer", "skip") };
        let mut text = format!("{prefer} {}", best.escape_debug());
        if !skips.is_empty() {
            let mut named =
                skips.iter().take(NAMED_SKIPS).map(|(name, why)| format!("{name} ({why})"));
            let named = named.join(", ");
            text += &format!(", and {skip} {} of {} nodes: {named}", skips.len(), names.len());
        }
        tracing::info!(pod = pod.key(), "{text}");
        self.state.referee.observe(Agent::Placement, pod.id(), text);
    }
}
