//! An oracle, to compare the strategies with: it knows future use, and ignores requests.
//!
//! It too can only place a pod that is being made. The spread that it leaves comes from use that
//! changes under running pods.

use spotwright_control::placement::Load;

use super::run::fill;
use super::scenario::Scenario;
use super::{Settings, Trace};

/// It judges by each pod's mean use over this many minutes to come.
const LOOKAHEAD_MINUTES: usize = 20;

/// The mean CPU spread, as a share of a node, when each pod goes to the node that will be idlest.
pub fn spread_with_foresight(trace: &Trace, settings: &Settings) -> f64 {
    let spreads = (1..=settings.seeds()).map(|seed| run(trace, settings, seed));
    spreads.sum::<f64>() / settings.seeds() as f64
}

fn run(trace: &Trace, settings: &Settings, seed: u64) -> f64 {
    let scenario = Scenario::new(trace, settings, seed);
    let (_, mut bindings) = fill(&scenario, settings.nodes, seed);
    let (minutes, unscored) = (trace.minutes(), settings.unscored_minutes(trace));
    let loads = |bindings: &[Option<usize>], uses: &[Load]| {
        let mut loads = vec![0.0; settings.nodes];
        for (node, workload) in bindings.iter().zip(&scenario.pods) {
            node.iter().for_each(|node| loads[*node] += uses[*workload].cpu);
        }
        loads
    };
    let (mut sum, mut coming) = (0.0, Vec::new());
    for (minute, ended) in (0..minutes).zip(scenario.replacements()) {
        let uses = trace.at(minute);
        if minute % trace.step_minutes == 0 {
            coming.clone_from(&uses);
            for later in (minute..minutes.min(minute + LOOKAHEAD_MINUTES))
                .step_by(trace.step_minutes)
                .skip(1)
            {
                coming.iter_mut().zip(trace.at(later)).for_each(|(sum, used)| *sum += used);
            }
        }
        let mut ahead = loads(&bindings, &coming);
        for pod in ended {
            let (used, Some(old)) = (coming[scenario.pods[pod]].cpu, bindings[pod]) else {
                continue;
            };
            ahead[old] -= used;
            let new =
                (0..ahead.len()).min_by(|a, b| ahead[*a].total_cmp(&ahead[*b])).unwrap_or(old);
            ahead[new] += used;
            bindings[pod] = Some(new);
        }
        if minute >= unscored {
            let loads = loads(&bindings, &uses).into_iter();
            let busiest = loads.clone().fold(0.0, f64::max);
            sum += busiest - loads.fold(busiest, f64::min);
        }
    }
    sum / (minutes - unscored).max(1) as f64 / scenario.capacity.cpu.max(f64::MIN_POSITIVE)
}
