//! Rules that tie several workloads or keys together: pods are assigned to domains one by one, as a scheduler would.

use super::rule::{Kind, Role, Rule};
use super::{Participant, Topology};
use crate::model::candidates::CandidateSet;
use crate::model::units::{Unit, Units};

/// Candidates that lie in the same domain of each of a unit's rules.
struct Cell {
    candidates: CandidateSet,
    /// By the unit's role.
    domains: Vec<Option<usize>>,
    /// Units that its running nodes have room for, and that it has room for in all.
    free: u32,
    room: u32,
    /// The least price per unit on a new node.
    price: f64,
    assigned: u32,
}

pub(super) fn assign(
    topology: &Topology,
    rules: &mut [Rule],
    mut waiting: Vec<Participant>,
    units: &mut Units,
) {
    let carries = |participant: &Participant, rules: &[Rule], wanted: fn(Kind) -> bool| {
        participant
            .roles
            .iter()
            .filter(|(rule, role)| role.carriers > 0 && wanted(rules[*rule].kind))
            .count()
    };
    // Pods that only count in a spread go first, so that those that state it can even it out.
    waiting.sort_by_cached_key(|participant| {
        (
            carries(participant, rules, |kind| matches!(kind, Kind::Spread { .. })),
            participant.unit.candidates.count_ones(..),
        )
    });
    while !waiting.is_empty() {
        let awaits_partner = |participant: &Participant| {
            let mut needs = participant.roles.iter().filter(|(rule, role)| {
                rules[*rule].kind == Kind::Together
                    && role.carriers > 0
                    && !role.brings_partner
                    && !rules[*rule].selects_own
            });
            needs.any(|(rule, _)| waiting.iter().any(|other| other.role(*rule).bearers > 0))
        };
        let participant = waiting.remove(
            waiting.iter().position(|participant| !awaits_partner(participant)).unwrap_or(0),
        );
        assign_one(topology, rules, &participant, &waiting, units);
        units.narrowed = true;
    }
}

fn assign_one(
    topology: &Topology,
    rules: &mut [Rule],
    participant: &Participant,
    waiting: &[Participant],
    units: &mut Units,
) {
    let mut cells = cells(topology, rules, participant);
    let allowed = |cell: &Cell, rules: &[Rule]| {
        participant
            .roles
            .iter()
            .zip(&cell.domains)
            .all(|((rule, role), domain)| rules[*rule].allows(*domain, *role))
    };
    let only_affinity =
        participant.roles.iter().all(|(rule, _)| rules[*rule].kind == Kind::Together);
    let states_spread = participant
        .roles
        .iter()
        .all(|(rule, role)| role.carriers > 0 || !matches!(rules[*rule].kind, Kind::Spread { .. }));
    let mut left = participant.unit.count;
    while left > 0 {
        let early = ((participant.unit.count - left) as usize) < cells.len();
        let rank = |cell: &Cell| {
            let roles = || {
                participant
                    .roles
                    .iter()
                    .zip(&cell.domains)
                    .filter_map(|((rule, role), domain)| Some((*rule, *role, (*domain)?)))
            };
            let awaited: usize = roles()
                .filter(|_| early)
                .map(|(rule, role, domain)| awaiting(rules, rule, role, domain, waiting))
                .sum();
            let spread =
                roles().filter(|(rule, ..)| matches!(rules[*rule].kind, Kind::Spread { .. }));
            let load: u64 =
                spread.map(|(rule, _, domain)| u64::from(rules[rule].placed[domain].bearers)).sum();
            // The rules keep a pod that states a spread even enough, so it can favour cells that have nodes already.
            let unchecked_load = if states_spread { 0 } else { load };
            (
                std::cmp::Reverse(awaited),
                unchecked_load,
                cell.assigned >= cell.free,
                cell.assigned == 0,
                load,
                cell.price.to_bits(),
            )
        };
        let open = cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.assigned < cell.room && allowed(cell, rules));
        let Some((rank, at)) = open.map(|(at, cell)| (rank(cell), at)).min() else { break };
        if only_affinity && rank.0.0 == 0 && left < participant.unit.count {
            // The partners are in place, so the rest may go to any domain that has one.
            let mut candidates = topology.candidates.none();
            cells
                .iter()
                .filter(|cell| allowed(cell, rules))
                .for_each(|cell| candidates.union_with(&cell.candidates));
            units.all.push(participant.unit.confined(std::mem::take(&mut left), &candidates));
            break;
        }
        participant
            .roles
            .iter()
            .zip(&cells[at].domains)
            .for_each(|((rule, role), domain)| rules[*rule].count(*domain, *role));
        cells[at].assigned += 1;
        left -= 1;
    }
    let names: Vec<String> =
        participant.roles.iter().map(|(rule, _)| rules[*rule].describe()).collect();
    units.refuse(&participant.unit, left, &names.join(" and "));
    units.all.extend(cells.iter().filter(|cell| cell.assigned > 0).map(|cell| Unit {
        anchor: true,
        ..participant.unit.confined(cell.assigned, &cell.candidates)
    }));
}

/// How many waiting units need a partner in `domain`, which this role would give them.
fn awaiting(
    rules: &[Rule],
    index: usize,
    role: Role,
    domain: usize,
    waiting: &[Participant],
) -> usize {
    let rule = &rules[index];
    if rule.kind != Kind::Together || role.bearers == 0 || rule.placed[domain].bearers > 0 {
        return 0;
    }
    let needs_it = |participant: &&Participant| {
        let reaches = |domain: usize| {
            !participant.unit.candidates.is_disjoint(&rule.partition.domains[domain])
        };
        let scatters = participant
            .roles
            .iter()
            .any(|(other, role)| role.carriers > 0 && rules[*other].kind != Kind::Together);
        let served =
            (0..rule.placed.len()).any(|domain| rule.placed[domain].bearers > 0 && reaches(domain));
        participant.role(index).carriers > 0 && reaches(domain) && (scatters || !served)
    };
    waiting.iter().filter(needs_it).count()
}

fn cells(topology: &Topology, rules: &[Rule], participant: &Participant) -> Vec<Cell> {
    let mut pieces = vec![(participant.unit.candidates.clone(), Vec::new())];
    for (rule, _) in &participant.roles {
        let split = |(candidates, domains): &(CandidateSet, Vec<Option<usize>>)| {
            let within =
                rules[*rule].partition.pieces().filter(|(_, piece)| !piece.is_disjoint(candidates));
            within
                .map(|(domain, piece)| {
                    (candidates & piece, domains.iter().copied().chain([domain]).collect())
                })
                .collect::<Vec<_>>()
        };
        pieces = pieces.iter().flat_map(split).collect();
    }
    let cell = |(candidates, domains): (CandidateSet, _)| {
        let per_unit = |candidate: usize| {
            Some(
                topology.candidates.new.get(candidate)?.price
                    / f64::from(
                        topology.most(candidate, &participant.unit).min(participant.unit.count),
                    ),
            )
        };
        let price = candidates.ones().filter_map(per_unit).fold(f64::INFINITY, f64::min);
        let running =
            candidates.ones().filter(|candidate| *candidate >= topology.candidates.new.len());
        let free = running.fold(0, |sum: u32, candidate| {
            sum.saturating_add(topology.most(candidate, &participant.unit))
        });
        Cell {
            room: topology.room(&candidates, &participant.unit),
            candidates,
            domains,
            free,
            price,
            assigned: 0,
        }
    };
    pieces.into_iter().map(cell).collect()
}
