//! The model in use, and its file.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use spotwright_control::referee;
use spotwright_control::risk::{Predict, Scorer, features};

use super::Agent;
use crate::risk::model::{Model, Resource, Source, Target};

/// Fails unless the agent can supply the model's features.
pub(super) fn scorer(
    model: Model,
    horizon: Option<Duration>,
    has_use: bool,
    cluster: &str,
) -> Result<Scorer, String> {
    let (source, clusters) = (model.trained_on.source, &model.trained_on.clusters);
    if source.is_borg() {
        let data = source.description();
        return Err(format!(
            "it was trained on {data}, and says nothing about this cluster; train on the agent's own records"
        ));
    }
    if model.features.is_empty() {
        return Err("it names no features; train it with the records' column names".into());
    }
    let columns = model.columns_in(&features::names().collect::<Vec<_>>())?;
    let needs_use = columns.iter().any(|at| features::needs_prometheus(*at));
    if needs_use && !has_use {
        return Err("it was trained on measured use, which needs --prometheus-url".into());
    }
    let failures = model.predictors.iter().map(|predictor| predictor.target).enumerate();
    let mut failures = failures.filter(|(_, target)| matches!(target, Target::Failure { .. }));
    let failure = match horizon.map(Target::seconds) {
        None => failures.max_by_key(|(_, target)| target.horizon()),
        wanted => Some(
            (failures.find(|(_, target)| target.horizon() == wanted))
                .ok_or("it does not predict failure within --risk-horizon")?,
        ),
    };
    let origin = match source {
        Source::Records if clusters.iter().any(|id| id == cluster) => {
            "this cluster's records".into()
        }
        Source::Records => "the records of another cluster, and unproven on this one".into(),
        _ => format!("{}, and unproven on this cluster", source.description()),
    };
    let demand = Resource::ALL.map(|resource| {
        model.predictors.iter().position(|p| p.target == Target::Demand { resource })
    });
    let (model, columns) = (Arc::new(model), Arc::new(columns));
    let predict = |at: usize| -> Predict {
        let (model, columns) = (model.clone(), columns.clone());
        Box::new(move |features| {
            model.predictors[at]
                .predict(&columns.iter().map(|at| features[*at]).collect::<Vec<_>>())
        })
    };
    let failure = failure.map(|(at, target)| (predict(at), target.to_string()));
    Ok(Scorer { failure, demand: demand.map(|at| at.map(predict)), needs_use, origin })
}

/// A file's time and size, if it exists.
type Version = Option<(SystemTime, u64)>;

#[derive(Default)]
pub(super) struct ModelFile {
    tried: Option<Version>,
    pub scorer: Option<Arc<Scorer>>,
}

impl ModelFile {
    /// Reads the file if it has changed. One that cannot be used leaves the model in use in place.
    pub async fn refresh(&mut self, agent: &Agent, cluster: &str) {
        let Some(path) = &agent.config.model else { return };
        let version = version(path).await;
        if self.tried == Some(version) {
            return;
        }
        let (horizon, has_use) = (agent.config.horizon, agent.config.prometheus.is_some());
        let (file, cluster) = (path.clone(), cluster.to_owned());
        let loading = tokio::task::spawn_blocking(move || {
            let model = Model::load(&file).map_err(|error| error.to_string())?;
            let scorer = scorer(model, horizon, has_use, &cluster);
            scorer.map_err(|problem| format!("{}: {problem}", file.display()))
        });
        let text = match loading.await.map_err(|error| error.to_string()).flatten() {
            Ok(scorer) => {
                let text = format!("using a model trained on {}", scorer.origin);
                tracing::info!("{text}");
                self.scorer = Some(Arc::new(scorer));
                agent.metrics.has_model.set(1);
                text
            }
            Err(problem) => {
                let kept = if self.scorer.is_some() {
                    "the model in use"
                } else {
                    "published and learned risks"
                };
                let text = format!("keeping {kept}, since the model is refused: {problem}");
                agent.metrics.errors.add("model", &text);
                text
            }
        };
        self.tried = Some(version);
        agent.state.referee.observe(referee::Agent::Risk, "model", text);
    }
}

async fn version(path: &Path) -> Version {
    let metadata = tokio::fs::metadata(path).await.ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

#[cfg(test)]
mod tests {
    use spotwright_control::risk::features::{NodeFacts, PodFacts, Use};

    use super::*;

    fn model() -> Model {
        Model::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/model-v1.json")).unwrap()
    }

    fn refusal(change: fn(&mut Model), horizon: Option<Duration>, has_use: bool) -> String {
        let mut model = model();
        change(&mut model);
        scorer(model, horizon, has_use, "here").err().unwrap()
    }

    #[test]
    fn a_model_reads_its_own_features_from_among_all() {
        let Scorer { failure, demand: [cpu, memory], needs_use, origin } =
            scorer(model(), None, true, "here").unwrap();
        let used = Use { now: Some(0.9), ..Use::default() };
        let pod = PodFacts { restarts: 1, cpu: used, ..PodFacts::default() };
        let features = features::values(&pod, &NodeFacts::default());
        let predicted =
            [failure.unwrap().0, cpu.unwrap()].map(|predict| predict(&features).unwrap());
        assert_eq!(predicted.map(|value| (value * 1000.0).round()), [731.0, 1100.0]);
        assert!(memory.is_none() && needs_use && origin.contains("another cluster"), "{origin}");
    }

    #[test]
    fn refuses_a_borg_model_even_if_its_features_match() {
        let borg = refusal(|model| model.trained_on.source = Source::Borg2011Usage, None, true);
        assert!(borg.contains("says nothing about this cluster"), "{borg}");
    }

    #[test]
    fn refuses_a_model_that_it_cannot_supply() {
        assert!(
            refusal(|model| model.features[0] = "cpi".into(), None, true).contains("needs cpi")
        );
        assert!(refusal(|_| (), None, false).contains("--prometheus-url"));
        assert!(refusal(|_| (), Some(Duration::from_secs(1)), true).contains("--risk-horizon"));
    }
}
