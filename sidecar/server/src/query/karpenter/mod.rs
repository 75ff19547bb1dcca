//! `-o karpenter`: the mix as NodePools, for teams that run no controller.
//!
//! A NodePool cannot ask for counts, so it lists the plan's types and the next best ones, and
//! Karpenter chooses among them. Each printed pool stands beside the user's own with a higher
//! weight: narrowing that pool itself would drift its nodes and leave nothing to fall back on.

mod fallbacks;
mod manifest;
mod pool;

use itertools::Itertools;
use spotwright_optimizer::{Hardware, Market, Plan, Workload, label};

use self::pool::Pools;
use super::market::summary;
use super::{Question, Stop, figures};
use crate::failure::Failure;
use crate::terminal::plain;

pub fn node_pools(
    market: &Market,
    question: &Question,
    plan: &Plan,
    stop: Stop,
    warnings: &mut Vec<String>,
) -> Result<String, Failure> {
    let request = &question.request;
    let mut pools = Pools::new(market, request, plan);
    fallbacks::add(&mut pools, question.timeout, stop)?;
    warnings.extend(pools.iter().flat_map(pool::Pool::caveats));
    warnings.extend(unenforced(&request.workloads));

    let prices = figures::prices(Some(&summary(market)));
    let mut yaml = comment(&format!(
        "Planned by Spotwright for {} on {prices}: ${:.4} an hour for {} pods.",
        market.region,
        plan.totals.bill().0.abs(),
        plan.demand.pods
    ));
    yaml += &comment(if plan.nodes.is_empty() {
        "The plan buys no node, so there is no NodePool."
    } else {
        "Karpenter chooses among each pool's types by price, so its mix can differ from the plan's."
    });
    let originals = manifest::originals(&question.node_pool_files);
    for pool in pools.iter() {
        let mut planned = pool.planned.iter().map(|(name, count)| format!("{count} x {name}"));
        yaml += "---\n";
        yaml += &comment(&format!("Planned: {}.", planned.join(", ")));
        let (object, advice) = manifest::node_pool(market, &request.policy, pool, &originals);
        yaml.extend(advice.iter().map(|line| comment(line)));
        yaml += &serde_saphyr::to_string(&object).map_err(Failure::failed)?;
    }
    Ok(yaml)
}

fn comment(text: &str) -> String {
    format!("# {}\n", plain(text))
}

/// What the plan honours and the printed pools cannot.
fn unenforced(workloads: &[Workload]) -> impl Iterator<Item = String> {
    let limits = |h: &Hardware| {
        h.min_gpu_memory.is_some()
            || h.min_cpu_score.is_some()
            || h.max_interruption.or(h.max_spot_share).is_some()
    };
    let names_a_pool = |workload: &&Workload| {
        let terms = workload.pod.node_selectors.iter().flat_map(|selector| &selector.terms);
        terms.flatten().any(|requirement| requirement.key == label::NODE_POOL)
    };
    let annotated = workloads.iter().find(|workload| limits(&workload.pod.hardware)).map(|w| {
        format!(
            "Karpenter does not read spotwright.io/ annotations, such as those of {}; enforce them with node affinity",
            w.id
        )
    });
    let pinned = workloads.iter().find(names_a_pool).map(|w| {
        format!("{} selects a NodePool by name; add the printed pool's name to its selector", w.id)
    });
    annotated.into_iter().chain(pinned)
}
