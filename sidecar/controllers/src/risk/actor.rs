//! Begins and ends actions, each through the referee, and keeps the log of those in force.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use spotwright_control::referee::{self, Action, Proposal};
use spotwright_control::risk::action_log::{self, Entry, PodRef};
use spotwright_control::risk::{AssessedPod, Assessment, Mitigator};
use spotwright_k8s::writer::WriteError;

use super::actions::{self, Run};
use super::{Agent, CONFIG_MAP};

/// Bounds the log, and what a bad model can do.
const MOST_IN_FORCE: usize = 100;
/// For each action in a round. They bound its requests, and its share of the decision log.
const MOST_PROPOSED: usize = 50;
const MOST_TRIED: usize = 500;
/// No action begins on an older assessment.
const STALE: TimeDelta = TimeDelta::seconds(60);

pub(super) struct Actor<'a> {
    agent: &'a Agent,
    mitigator: Mitigator,
    /// The actions in force, as the ConfigMap has them.
    log: Vec<Entry>,
    /// Subjects and texts, so that an observation is logged once for as long as it holds.
    noted_before: HashSet<(String, String)>,
    noted: HashSet<(String, String)>,
    /// The pods migrated or throttled since this was last emptied.
    pub disturbed: Vec<Arc<str>>,
}

impl<'a> Actor<'a> {
    pub fn new(agent: &'a Agent) -> Self {
        let mitigator = Mitigator::new(agent.config.thresholds, agent.config.acts);
        let (log, noted_before, noted, disturbed) = Default::default();
        Self { agent, mitigator, log, noted_before, noted, disturbed }
    }

    /// Fails only if the log cannot be read or written.
    pub async fn act(&mut self, assessment: &Assessment) -> Result<(), String> {
        let Agent { config, state, metrics, .. } = self.agent;
        self.noted_before = std::mem::take(&mut self.noted);
        for pod in assessment.pods.iter().map(|pod| &pod.live) {
            if let Some(problem) = &pod.options.risk_mistake
                && self.note(&pod.workload, problem.clone())
            {
                metrics.errors.add("annotation", format!("{}: {problem}", pod.workload));
            }
        }
        self.log = match self.load().await {
            Err(_) if !config.acts => Vec::new(),
            loaded => loaded?,
        };
        for entry in &self.log {
            state.referee.restore(self.mitigator.granted(entry), entry.since);
        }
        let review = self.mitigator.review(assessment, &self.log);
        for (entry, proposal) in review.to_end {
            self.end(&entry, proposal).await?;
        }
        let mut counts = HashMap::<Action, (usize, usize)>::new();
        for (pod, action) in review.to_begin {
            let (tried, proposed) = counts.entry(action).or_default();
            if *tried < MOST_TRIED
                && *proposed < MOST_PROPOSED
                && Utc::now() - assessment.at < STALE
            {
                *tried += 1;
                *proposed += usize::from(self.begin(assessment, pod, action).await?);
            }
        }
        metrics.acted(&self.log);
        Ok(())
    }

    /// Returns whether the action was possible, and so was proposed.
    async fn begin(
        &mut self,
        assessment: &Assessment,
        pod: &AssessedPod,
        action: Action,
    ) -> Result<bool, String> {
        let Agent { writer, state, metrics, .. } = self.agent;
        let proposal = self.mitigator.propose(assessment, pod, action);
        let (subject, at_risk) = (proposal.subject.clone(), PodRef::of(&pod.live));
        let prepared = async {
            self.mitigator
                .screen(assessment, pod, action, &self.log)
                .map_err(WriteError::Impossible)?;
            if proposal.observing || state.referee.dry_run(proposal.clone()).is_err() {
                return Ok(None);
            } else if self.log.len() >= MOST_IN_FORCE {
                return Err(WriteError::Impossible(format!(
                    "{MOST_IN_FORCE} actions are in force"
                )));
            }
            let change = actions::prepare(writer, &at_risk, action).await?;
            actions::apply(writer, &at_risk, &change, Run::Dry).await.map(|_| Some(change))
        };
        let change = match prepared.await {
            Ok(change) => change,
            Err(why) => {
                let action = action.as_str();
                self.note(&subject, format!("it is at risk, but no {action} is possible: {why}"));
                return Ok(false);
            }
        };
        // One that the referee's dry run refused is asked for all the same, so that the refusal is counted.
        let (Ok(grant), Some(change)) = (state.referee.propose(proposal), change) else {
            return Ok(true);
        };
        let entry = Entry { since: Utc::now(), pod: at_risk, change };
        self.save(self.log.iter().chain([&entry]).cloned().collect()).await?;
        let outcome = actions::apply(writer, &entry.pod, &entry.change, Run::Real).await;
        let refused = !matches!(outcome, Ok(_) | Err(WriteError::Unanswered(_)));
        if !refused && action != Action::Replicate {
            self.disturbed.push(entry.pod.uid.clone());
        }
        let outcome = outcome.map_err(|error| error.to_string());
        grant.finish(
            outcome.inspect_err(|why| metrics.errors.add("act", format!("{subject}: {why}"))),
        );
        // With no answer, the entry stays until its end. Only a migration can be refused halfway.
        if refused
            && (action != Action::Migrate || actions::undo(writer, &entry, &self.log).await.is_ok())
        {
            self.remove(&entry).await?;
        }
        Ok(true)
    }

    async fn end(&mut self, entry: &Entry, proposal: Proposal) -> Result<(), String> {
        let Agent { writer, state, metrics, .. } = self.agent;
        let name = proposal.to_string();
        let Ok(grant) = state.referee.propose(proposal) else { return Ok(()) };
        let outcome = actions::undo(writer, entry, &self.log).await.map_err(|e| e.to_string());
        grant.finish(outcome.clone());
        let undone = metrics.errors.ok("act", outcome.map_err(|why| format!("{name}: {why}")));
        if undone.is_some() { self.remove(entry).await } else { Ok(()) }
    }

    async fn load(&self) -> Result<Vec<Entry>, String> {
        let Some(text) = self.agent.store.load().await? else { return Ok(Vec::new()) };
        action_log::parse(&text)
            .map_err(|problem| format!("cannot read the ConfigMap {CONFIG_MAP}: {problem}"))
    }

    async fn remove(&mut self, entry: &Entry) -> Result<(), String> {
        self.save(self.log.iter().filter(|other| *other != entry).cloned().collect()).await
    }

    async fn save(&mut self, log: Vec<Entry>) -> Result<(), String> {
        self.agent.store.save(action_log::to_json(&log)).await?;
        self.log = log;
        Ok(())
    }

    /// Returns whether it is news.
    fn note(&mut self, subject: &str, text: String) -> bool {
        let note = (subject.to_owned(), text);
        let is_news = !self.noted_before.contains(&note) && !self.noted.contains(&note);
        if is_news {
            self.agent.state.referee.observe(referee::Agent::Risk, subject, &note.1);
        }
        self.noted.insert(note);
        is_news
    }
}
