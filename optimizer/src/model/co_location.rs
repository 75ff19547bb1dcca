//! Pod affinity over hosts. A pod that needs another on its node is grouped with one, and they are packed as one.

use super::candidates::{CandidateSet, Candidates};
use super::members::Member;
use super::rooms::Rooms;
use super::units::{Unit, Units};
use crate::{PodSelector, label};

/// What a partner must match.
type Term<'a> = Vec<&'a PodSelector>;

const RULE: &str = "its pod affinity over kubernetes.io/hostname";

/// Each of `units` must still be one member's pods.
pub(crate) fn co_locate(
    units: &mut Units,
    members: &[Member],
    candidates: &Candidates,
    rooms: &Rooms,
) {
    let terms = |unit: &Unit| -> Vec<Term> {
        let member = members[unit.parts[0].0];
        member
            .affinity()
            .filter(|term| term.topology_key == label::HOSTNAME)
            .map(|term| member.partner_selectors(term))
            .collect()
    };
    let (mut waiting, settled): (Vec<_>, Vec<_>) =
        std::mem::take(&mut units.all).into_iter().partition(|unit| !terms(unit).is_empty());
    units.all = settled;
    let holds = |unit: &Unit, term: &Term| {
        unit.parts.iter().any(|(member, _)| members[*member].pod.meets(term))
    };

    while !waiting.is_empty() {
        // Those whose partners are settled go first. In a cycle, one that can start alone does.
        let awaits_other = |at: usize| {
            terms(&waiting[at]).iter().any(|term| {
                waiting.iter().enumerate().any(|(other, unit)| other != at && holds(unit, term))
            })
        };
        let selects_itself = |unit: &Unit| terms(unit).iter().all(|term| holds(unit, term));
        let next = (0..waiting.len())
            .find(|at| !awaits_other(*at))
            .or_else(|| waiting.iter().position(selects_itself));
        let mut guest = waiting.remove(next.unwrap_or(0));
        let terms = terms(&guest);

        let mut hosted = candidates.all();
        let mut any_partner = false;
        for term in &terms {
            let present = present(term, candidates, rooms);
            any_partner |= !present.is_clear() || units.all.iter().any(|unit| holds(unit, term));
            hosted.intersect_with(&present);
        }
        if hosted.contains_any_in_range(..candidates.new.len()) {
            // A DaemonSet is the partner, and comes with the node.
            units.keep(guest.confined(guest.count, &hosted), || RULE.into());
            continue;
        }
        if !any_partner && selects_itself(&guest) {
            units.all.push(Unit { count: 1, ..guest.clone() });
            guest.count -= 1;
        }
        let (mut hosts, others) = std::mem::take(&mut units.all)
            .into_iter()
            .partition::<Vec<_>, _>(|unit| terms.iter().all(|term| holds(unit, term)));
        units.all = others;
        units.narrowed |= !hosts.is_empty();
        while guest.count > 0 && !hosts.is_empty() {
            hosts = hosts
                .into_iter()
                .filter_map(|host| join_one(host, &mut guest, rooms, &mut units.all))
                .collect();
        }
        units.all.extend(hosts);
        units.keep(guest.confined(guest.count, &hosted), || RULE.into());
    }
}

/// The candidates where a running pod or a DaemonSet meets `term`.
fn present(term: &Term, candidates: &Candidates, rooms: &Rooms) -> CandidateSet {
    let selected = |workload: &crate::Workload| workload.count > 0 && workload.pod.meets(term);
    let mut present =
        candidates.select(|_| false, |node| node.pods.iter().chain(&node.daemons).any(selected));
    let daemons = rooms.daemons.iter().filter(|daemon| daemon.workload.pod.meets(term));
    daemons.for_each(|daemon| present.union_with(&daemon.candidates));
    present
}

/// Gives as many of `host` as it can one more guest, and returns those. The others go to `full`.
fn join_one(host: Unit, guest: &mut Unit, rooms: &Rooms, full: &mut Vec<Unit>) -> Option<Unit> {
    let mut joined = host.confined(host.count.min(guest.count), &guest.candidates);
    joined.size.join(&guest.size, 1);
    joined.candidates.intersect_with(&rooms.holding(&joined.size));
    if joined.candidates.is_clear() {
        joined.count = 0;
    }
    if joined.count < host.count {
        full.push(Unit { count: host.count - joined.count, ..host });
    }
    guest.count -= joined.count;
    let member = guest.parts[0].0;
    match joined.parts.iter_mut().find(|(part, _)| *part == member) {
        Some((_, pods)) => *pods += 1,
        None => joined.parts.push((member, 1)),
    }
    (joined.count > 0).then_some(joined)
}
