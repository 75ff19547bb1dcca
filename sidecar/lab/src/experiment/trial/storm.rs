//! Takes away a trial's own nodes in the pools that each wave strikes.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::json;
use spotwright_optimizer::label;
use tokio::time::sleep;

use super::quote::{is_spot, value, zone_id};
use super::site::Site;
use crate::experiment::Error;
use crate::experiment::cluster::NODE_CLAIMS;
use crate::experiment::record::Agent;

/// Has the simulated cloud send its interruption warning.
const WARNING: &str = "cloud.test/interrupt";
/// Karpenter's own kwok provider sends none, and then the claim is deleted as a real one is.
const WARNING_PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn blow(site: &Site<'_>, wave: u32) -> Result<(), Error> {
    let (claims, struck) = (site.cluster.all(NODE_CLAIMS), strike(site, wave));
    if site.template.simulated() {
        let warning = || json!({"metadata": {"annotations": {WARNING: "true"}}});
        try_join_all(struck.iter().map(|name| claims.patch(name, warning()))).await?;
        sleep(WARNING_PATIENCE).await;
    }
    // No Event is forged: Spotwright would hold it against the pool in the user's own plans.
    try_join_all(struck.iter().map(|name| claims.delete(name))).await.map(drop)
}

/// The names of the claims that a wave takes.
fn strike(site: &Site, wave: u32) -> Vec<String> {
    let mut ledger = site.ledger();
    let standing = ledger.claims.iter().filter(|(_, claim)| claim.deleted.is_none());
    let launched: Vec<_> =
        standing.filter_map(|(name, claim)| Some((name, claim.labels.as_ref()?))).collect();
    let struck: Vec<_> = (launched.iter())
        .filter(|(_, labels)| {
            let zone = zone_id(&site.design.market, labels);
            is_spot(labels) && site.script.strikes(wave, value(labels, label::INSTANCE_TYPE), &zone)
        })
        .map(|(name, _)| (*name).clone())
        .collect();
    let text = format!("Wave {} took {} of {} nodes.", wave + 1, struck.len(), launched.len());
    ledger.note(Agent::Stimulus, text);
    struck
}
