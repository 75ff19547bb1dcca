//! Input that was written for another region than the market's.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use spotwright_benchmarks_data::region_of_zone;
use spotwright_optimizer::{Market, Operator, label};

use super::Question;
use crate::failure::Failure;
use crate::markets;
use crate::shared::Markets;

/// The market of a dump's own region. It is an error if there is none.
pub fn market<'a>(markets: &'a Markets, question: &Question) -> Result<&'a Arc<Market>, Failure> {
    let named = named(question).filter(|region| markets.contains_key(region));
    let market = markets::choose(markets, named.as_deref().or(question.region.as_deref()))?;
    mismatch(market, question).map_or(Ok(market), |problem| Err(Failure::input(problem)))
}

/// A warning if the input names regions, and the market's is not among them.
pub fn mismatch(market: &Market, question: &Question) -> Option<String> {
    let named = regions(market, question);
    let own = named.first().filter(|_| !named.contains(&market.region))?;
    Some(format!(
        "the input is for {own}, but the market is that of {}; run `spotwright market fetch --public --region {own}`",
        market.region
    ))
}

/// The region that the input is for, if it names just one.
pub fn named(question: &Question) -> Option<String> {
    regions(&Market::default(), question).into_iter().exactly_one().ok()
}

fn regions(market: &Market, question: &Question) -> BTreeSet<String> {
    let request = &question.request;
    let nodes = request.running_nodes.iter().chain(question.current_nodes.iter().flatten());
    let labels = nodes.flat_map(|node| &node.labels);
    let labels = labels.chain(request.node_pools.iter().flat_map(|pool| &pool.labels));
    let selectors = request.workloads.iter().flat_map(|workload| &workload.pod.node_selectors);
    let rules = (selectors.flat_map(|selector| selector.terms.iter().flatten()))
        .chain(request.node_pools.iter().flat_map(|pool| &pool.requirements))
        .filter(|rule| rule.operator == Operator::In)
        .flat_map(|rule| rule.values.iter().map(|value| (&rule.key, value)));
    let region_in = |(key, value): (&String, &'_ String)| match key.as_str() {
        label::REGION => Some(value.clone()),
        // A market may name its zones as it likes.
        _ if market.zones.iter().any(|zone| zone.name == *value || zone.id.0 == *value) => {
            key.contains("/zone").then(|| market.region.clone())
        }
        label::ZONE | "topology.k8s.aws/zone-id" => region_of_zone(value).map(String::from),
        _ => None,
    };
    labels.chain(rules).filter_map(region_in).collect()
}
