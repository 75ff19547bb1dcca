//! The nodes that were launched ahead, read from their claims so that any leader knows them.

use std::collections::BTreeMap;

use spotwright_core::cluster::{Ahead, Machine, Phase};
use spotwright_core::time::Time;

use super::Phantoms;

pub(super) fn ahead(machine: &Machine) -> Option<&Ahead> {
    machine.order()?.ahead.as_ref()
}

/// Whether it was launched ahead, and has never had a pod.
pub(super) fn is_unused(machine: &Machine) -> bool {
    ahead(machine).is_some()
        && machine.pods.is_empty()
        && machine.seated.is_empty()
        && machine.claim.as_ref().is_some_and(|claim| !claim.has_had_pods)
}

/// Whether it counts against the budget. Another workload's pod does not vindicate the forecast.
pub(super) fn is_a_bet(machine: &Machine, now: Time) -> bool {
    ahead(machine).is_some_and(|ahead| {
        let mut pods = machine.pods.iter().chain(&machine.seated);
        is_unused(machine) || (now < ahead.due && pods.all(|pod| *pod.workload != ahead.workload))
    })
}

/// Spares whose pods are overdue and no longer forecast, by the workload that they were for.
pub fn to_release<'a>(
    fleet: &'a [Machine],
    phantoms: &Phantoms,
    now: Time,
) -> BTreeMap<&'a str, Vec<&'a Machine>> {
    let mut released: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for machine in fleet.iter().filter(|m| m.phase == Phase::Open && is_unused(m)) {
        let Some(ahead) = ahead(machine).filter(|ahead| now >= ahead.due) else { continue };
        let wanted = phantoms.seated.contains_key(&machine.name)
            || (phantoms.lacking.iter())
                .any(|lack| *lack.workload == ahead.workload && !lack.expectation.observing);
        let pinned = machine.claim.as_ref().is_some_and(|claim| claim.do_not_disrupt)
            || machine.node.as_ref().is_some_and(|node| node.do_not_disrupt)
            || machine.daemon_forbids_disruption;
        if !wanted && !pinned {
            released.entry(ahead.workload.as_str()).or_default().push(machine);
        }
    }
    released
}
