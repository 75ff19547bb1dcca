//! Takes the steward's steps, each through the referee.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};
use spotwright_control::referee;
use spotwright_control::referee::{Action, Proposal};
use spotwright_control::risk::assessment::{AssessedPod, Assessment};
use spotwright_control::risk::{Case, Ending, InForce, PodRisk, Step, Steward};

use super::Agent;
use super::actions::Candidate;
use super::api::{Run, Trouble};
use super::ledger::{ActionLog, AtRisk, Entry};
use super::pods::ACTIONS;

/// Bounds the ledger, and what a bad model can do.
const MOST_IN_FORCE: usize = 100;
/// For each action in a round. They bound its requests, and its share of the decision log.
const MOST_PROPOSED: usize = 50;
const MOST_TRIED: usize = 500;
/// No action begins on an older assessment.
const STALE: TimeDelta = TimeDelta::seconds(60);

pub(super) struct Actor<'a> {
    agent: &'a Agent,
    steward: Steward,
    /// Subjects and texts, so that an observation is logged once for as long as it holds.
    noted_before: HashSet<(String, String)>,
    noted: HashSet<(String, String)>,
    /// When a pod of a workload was last evicted from a node.
    migrations: HashMap<(Arc<str>, String), DateTime<Utc>>,
    /// The pods migrated or throttled since this was last emptied.
    pub disturbed: Vec<Arc<str>>,
}

impl<'a> Actor<'a> {
    pub fn new(agent: &'a Agent) -> Self {
        let steward = Steward::new(agent.config.thresholds);
        Self {
            agent,
            steward,
            noted_before: HashSet::new(),
            noted: HashSet::new(),
            migrations: HashMap::new(),
            disturbed: Vec::new(),
        }
    }

    /// Fails only if the ledger cannot be read or written.
    pub async fn act(&mut self, assessment: &Assessment) -> Result<(), String> {
        let Agent { config, store, state, metrics, .. } = self.agent;
        self.noted_before = std::mem::take(&mut self.noted);
        let mistyped = assessment
            .pods
            .iter()
            .filter_map(|pod| Some((&pod.view.workload, pod.watched.mistyped.as_ref()?)));
        for (workload, problem) in mistyped.collect::<HashMap<_, _>>() {
            if self.note(workload, problem.clone()) {
                metrics.errors.add("annotation", format!("{workload}: {problem}"));
            }
        }
        let mut ledger = match ActionLog::load(store).await {
            Err(_) if !config.acts => ActionLog::default(),
            loaded => loaded?,
        };
        let held = ledger.entries().to_vec();
        self.migrations.retain(|(_, node), _| assessment.has_node(node));
        for Entry { since, pod, change } in &held {
            let mut proposal = proposal(change.action(), pod, String::new());
            proposal.lasts = config.thresholds.hold;
            state.referee.restore(proposal, *since);
            if change.action() == Action::Migrate {
                self.migrations.insert((pod.workload.clone(), pod.node.clone()), *since);
            }
        }
        let in_force = held.iter().map(|Entry { since, pod, change }| InForce {
            case: Case::new(change.action(), &pod.workload, &pod.uid),
            since: *since,
        });
        let risks = assessment.pods.iter().map(|pod| PodRisk {
            uid: &pod.view.uid,
            workload: &pod.view.workload,
            risk: pod.risk,
        });
        let (risks, in_force): (Vec<_>, Vec<_>) = (risks.collect(), in_force.collect());

        let mut wanted = Vec::new();
        for step in self.steward.review(&risks, &in_force, assessment.at) {
            match step {
                Step::End(at, ending) => self.end(&mut ledger, &held[at], ending).await?,
                Step::Begin(at, action) => wanted.push((&assessment.pods[at], action)),
            }
        }
        wanted.sort_by_key(|(pod, action)| !pod.watched.allowed.contains(action));
        let mut counts = HashMap::<Action, (usize, usize)>::new();
        for (pod, action) in wanted {
            let (tried, proposed) = counts.entry(action).or_default();
            if *tried < MOST_TRIED
                && *proposed < MOST_PROPOSED
                && Utc::now() - assessment.at < STALE
            {
                *tried += 1;
                *proposed += usize::from(self.begin(&mut ledger, assessment, pod, action).await?);
            }
        }
        metrics.acted(&ledger);
        Ok(())
    }

    /// Returns whether the action was possible, and so was proposed.
    async fn begin(
        &mut self,
        ledger: &mut ActionLog,
        assessment: &Assessment,
        pod: &AssessedPod,
        action: Action,
    ) -> Result<bool, String> {
        let Agent { config, api, store, state, metrics, .. } = self.agent;
        let at_risk = AtRisk {
            namespace: pod.view.shape.namespace.clone(),
            name: pod.view.name.clone(),
            uid: pod.view.uid.clone(),
            workload: pod.view.workload.clone(),
            node: assessment.node_of(pod).name.clone().unwrap_or_default(),
        };
        let (risk, allowed) = (pod.risk.unwrap_or_default(), pod.watched.allowed.contains(&action));
        let mut reason =
            format!("{} has a risk of {risk:.2} of {}", at_risk.name, assessment.basis());
        if !allowed {
            reason += &format!("; its annotation {ACTIONS} does not allow this");
        }
        let mut proposal = proposal(action, &at_risk, reason);
        (proposal.lasts, proposal.observing) = (config.thresholds.hold, !config.acts || !allowed);
        let subject = proposal.subject.clone();

        let safe = config.thresholds.of(action).unwrap_or_default() - config.thresholds.margin;
        let migrated = self.migrations.get(&(at_risk.workload.clone(), at_risk.node.clone()));
        // A pod's creation is known only to the second.
        let came_back = migrated
            .zip(pod.view.created)
            .is_some_and(|(at, created)| created.timestamp() >= at.timestamp());
        let candidate = Candidate {
            assessment,
            pod,
            at_risk: &at_risk,
            held: ledger.entries(),
            safe,
            came_back,
        };
        let prepared = async {
            candidate.screen(action)?;
            if proposal.observing || state.referee.rehearse(proposal.clone()).is_err() {
                return Ok(None);
            } else if candidate.held.len() >= MOST_IN_FORCE {
                return Err(Trouble::Refused(format!("{MOST_IN_FORCE} actions are in force")));
            }
            let change = candidate.prepare(api, action).await?;
            change.apply(api, &at_risk, Run::Dry).await.map(|_| Some(change))
        };
        let change = match prepared.await {
            Ok(change) => change,
            Err(why) => {
                self.note(
                    &subject,
                    format!("it is at risk, but no {} is possible: {why}", action.as_str()),
                );
                return Ok(false);
            }
        };
        // One that the rehearsal refused is asked for all the same, so that the refusal is counted.
        let (Ok(grant), Some(change)) = (state.referee.propose(proposal), change) else {
            return Ok(true);
        };
        let entry = Entry { since: Utc::now(), pod: at_risk, change };
        ledger.add(store, entry.clone()).await?;
        let outcome = entry.change.apply(api, &entry.pod, Run::Real).await;
        let refused = matches!(outcome, Err(Trouble::Refused(_) | Trouble::NotFound(_)));
        if !refused && action != Action::Replicate {
            self.disturbed.push(entry.pod.uid.clone());
        }
        let outcome = outcome.map_err(|trouble| trouble.to_string());
        grant.finish(
            outcome.inspect_err(|why| metrics.errors.add("act", format!("{subject}: {why}"))),
        );
        // With no answer, the entry stays until its end. Only a migration can be refused halfway.
        if refused && (action != Action::Migrate || entry.undo(api, ledger.entries()).await.is_ok())
        {
            ledger.remove(store, &entry).await?;
        }
        Ok(true)
    }

    async fn end(
        &mut self,
        ledger: &mut ActionLog,
        entry: &Entry,
        ending: Ending,
    ) -> Result<(), String> {
        let Agent { config, api, store, state, metrics, .. } = self.agent;
        let reason = match ending {
            Ending::Passed => "the risk has passed",
            Ending::Expired => "it has been in force for as long as it may",
        };
        let mut proposal = proposal(entry.change.action(), &entry.pod, reason.into());
        (proposal.undo, proposal.observing) = (true, !config.acts);
        let name = proposal.to_string();
        let Ok(grant) = state.referee.propose(proposal) else { return Ok(()) };
        let outcome =
            entry.undo(api, ledger.entries()).await.map_err(|trouble| trouble.to_string());
        let undone = outcome.is_ok();
        grant
            .finish(outcome.inspect_err(|why| metrics.errors.add("act", format!("{name}: {why}"))));
        if undone { ledger.remove(store, entry).await } else { Ok(()) }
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

fn proposal(action: Action, pod: &AtRisk, reason: String) -> Proposal {
    let (subject, nodes) = match action {
        Action::Replicate => (pod.workload.to_string(), Vec::new()),
        _ => (format!("{}/Pod/{}", pod.namespace, pod.name), vec![pod.node.clone()]),
    };
    Proposal {
        workloads: vec![pod.workload.to_string()],
        nodes,
        ..Proposal::new(action, subject, reason)
    }
}
