//! Takes away a trial's own nodes in the pools that each wave interrupts.

use std::time::Duration;

use futures::future::try_join_all;
use serde_json::json;
use spotwright_core::CapacityType;
use spotwright_k8s::crds::karpenter::NodeClaim;
use spotwright_server::failure::Failure;
use tokio::time::sleep;

use super::testbed::Testbed;
use crate::experiment::record::Agent;

/// Has the simulated cloud send its interruption warning.
const WARNING: &str = "cloud.test/interrupt";
/// Karpenter's own kwok provider sends none, and then the claim is deleted as a real one is.
const WARNING_TIME: Duration = Duration::from_secs(5);

pub(super) async fn interrupt(testbed: &Testbed<'_>, wave: u32) -> Result<(), Failure> {
    let (claims, victims) = (testbed.arm.cluster.all::<NodeClaim>(), victims(testbed, wave));
    if testbed.arm.simulated() {
        let warning = || json!({"metadata": {"annotations": {WARNING: "true"}}});
        try_join_all(victims.iter().map(|name| claims.patch(name, warning()))).await?;
        sleep(WARNING_TIME).await;
    }
    // No Event is forged: Spotwright would hold it against the pool in the user's own plans.
    try_join_all(victims.iter().map(|name| claims.delete(name))).await.map(drop)
}

/// The names of the claims that a wave takes.
fn victims(testbed: &Testbed, wave: u32) -> Vec<String> {
    let mut history = testbed.history();
    let live = || history.launched().filter(|seen| seen.deleted.is_none()).map(|seen| &seen.claim);
    let hit = live().filter(|claim| {
        testbed.catalog.key_of(&claim.labels).is_some_and(|pool| {
            pool.capacity_type == CapacityType::Spot
                && testbed.script.interrupts(wave, &pool.instance_type, &pool.zone.0)
        })
    });
    let victims: Vec<_> = hit.map(|claim| claim.name.clone()).collect();
    let text = format!("Wave {} took {} of {} nodes.", wave + 1, victims.len(), live().count());
    history.note(Agent::Stimulus, text);
    victims
}
