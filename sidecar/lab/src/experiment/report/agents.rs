//! The table of what each agent aims at, and which metric judges it.

use serde::Serialize;

use crate::experiment::record::{Agent, Kind, Side};
use crate::experiment::{Pair, Record};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Goal {
    agent: Agent,
    goal: &'static str,
    /// What it may do, and what bounds it.
    means: &'static str,
    /// The key of the metric that tells whether the goal was met.
    judged_by: &'static str,
    /// Its lines in the event logs of all runs. `None` on a side where it does not run.
    entries: Pair<Option<usize>>,
}

pub(super) fn goals(record: &Record) -> Vec<Goal> {
    let (spotwright, trace) = (!record.setup.control, record.setup.stimulus == Kind::Trace);
    let goal = |agent, (baseline, experimental): (bool, bool), goal, means, judged_by| {
        let lines = |side: &Side| side.event_log.iter().filter(|line| line.agent == agent).count();
        let runs = || record.runs.iter().map(|run| &run.sides);
        let entries = Pair {
            baseline: baseline.then(|| runs().map(|sides| lines(&sides.baseline)).sum()),
            experimental: experimental
                .then(|| runs().map(|sides| lines(&sides.experimental)).sum()),
        };
        (baseline || experimental).then_some(Goal { agent, goal, means, judged_by, entries })
    };
    let goals = [
        goal(
            Agent::Karpenter,
            (true, true),
            "A node for every pending pod, at the lowest price",
            "Claims, launches and drains nodes, within the NodePool's limit and disruption budgets",
            "hourlyCost",
        ),
        goal(
            Agent::Hpa,
            (trace, trace && !spotwright),
            "CPU use near its target, after demand has changed",
            "Sets the replicas, and waits five minutes of the trace before it scales down",
            "requestedCpu",
        ),
        goal(
            Agent::Provisioner,
            (false, spotwright),
            "The most work per dollar, discounted for interruption risk",
            "Claims nodes for Karpenter to launch, within the same limit",
            "workPerDollar",
        ),
        goal(
            Agent::Scaler,
            (false, trace && spotwright),
            "Pods and nodes ready before demand comes",
            "Sets the replicas from a forecast, within the same bounds as HPA and through the referee",
            "unservedDemand",
        ),
    ];
    goals.into_iter().flatten().collect()
}
