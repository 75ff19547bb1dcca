//! Rules that tie several workloads or keys together: pods are assigned to domains one by one, as a scheduler would.

use std::cmp::Reverse;

use itertools::Itertools;

use super::Member;
use super::group::{Group, Role};
use crate::model::classes::Unit;
use crate::model::{CandidateSet, Model};

/// Candidates that lie in the same domain of each of a unit's groups.
#[derive(Clone, Default)]
struct Cell {
    candidates: CandidateSet,
    /// `(group, role, domain)` for each of those groups.
    domains: Vec<(usize, Role, Option<usize>)>,
    /// Units that its running nodes can take, and that it can take in all.
    on_running: u32,
    most: u32,
    /// The least price per unit on a new node.
    price: f64,
    assigned: u32,
}

impl Cell {
    fn is_allowed(&self, groups: &[Group]) -> bool {
        self.domains.iter().all(|&(group, role, domain)| groups[group].allows(domain, role))
    }

    fn labelled(&self) -> impl Iterator<Item = (usize, Role, usize)> {
        self.domains.iter().filter_map(|&(group, role, domain)| Some((group, role, domain?)))
    }
}

impl Member {
    /// The groups whose rules it states.
    fn owned(&self) -> impl Iterator<Item = (usize, Role)> {
        self.roles.iter().copied().filter(|(_, role)| role.owners > 0)
    }
}

impl Model<'_> {
    pub(super) fn assign_domains(&mut self, groups: &mut [Group], mut waiting: Vec<Member>) {
        // Pods that only count in a spread go first, so that those that state it can even it out.
        waiting.sort_by_cached_key(|member| {
            let spreads = member.owned().filter(|(group, _)| groups[*group].rule.kind.is_spread());
            (spreads.count(), member.unit.candidates.count_ones(..))
        });
        while !waiting.is_empty() {
            let awaits = |(at, role): (usize, Role)| {
                groups[at].is_affinity()
                    && !(role.brings_partner || groups[at].selects_own)
                    && waiting.iter().any(|other| other.role(at).selected > 0)
            };
            let next = waiting.iter().position(|member| !member.owned().any(awaits));
            let member = waiting.remove(next.unwrap_or(0));
            self.assign(groups, &member, &waiting);
            self.narrowed = true;
        }
    }

    fn assign(&mut self, groups: &mut [Group], member: &Member, waiting: &[Member]) {
        let (Member { unit, roles }, mut cells) = (member, self.cells(groups, member));
        let only_affinity = roles.iter().all(|(at, _)| groups[*at].is_affinity());
        let states_spreads =
            roles.iter().all(|(at, role)| role.owners > 0 || !groups[*at].rule.kind.is_spread());
        let mut left = unit.count;
        while left > 0 {
            let is_early = ((unit.count - left) as usize) < cells.len();
            let rank = |cell: &Cell| {
                let partnered =
                    cell.labelled().filter(|(_, role, _)| is_early && role.selected > 0);
                let awaited: usize =
                    partnered.map(|(at, _, domain)| awaiting(groups, at, domain, waiting)).sum();
                let spreads = cell.labelled().filter(|(at, ..)| groups[*at].rule.kind.is_spread());
                let load: u64 = spreads
                    .map(|(at, _, domain)| u64::from(groups[at].placed[domain].selected))
                    .sum();
                // The rules keep a pod that states a spread even enough, so it can favour cells that have nodes already.
                let unchecked_load = if states_spreads { 0 } else { load };
                let needs_node = (cell.assigned >= cell.on_running, cell.assigned == 0);
                (Reverse(awaited), unchecked_load, needs_node, load, cell.price.to_bits())
            };
            let open =
                cells.iter().positions(|cell| cell.assigned < cell.most && cell.is_allowed(groups));
            let Some(((Reverse(awaited), ..), at)) = open.map(|at| (rank(&cells[at]), at)).min()
            else {
                break;
            };
            if only_affinity && awaited == 0 && left < unit.count {
                // The partners are in place, so the rest may go to any domain that has one.
                let (mut candidates, allowed) =
                    (self.candidates.none(), cells.iter().filter(|c| c.is_allowed(groups)));
                allowed.for_each(|cell| candidates.union_with(&cell.candidates));
                self.units.push(unit.confined(std::mem::take(&mut left), &candidates));
                break;
            }
            cells[at]
                .domains
                .iter()
                .for_each(|&(at, role, domain)| groups[at].record(domain, role));
            cells[at].assigned += 1;
            left -= 1;
        }
        self.refuse(unit, left, &roles.iter().map(|(at, _)| groups[*at].describe()).join(" and "));
        for cell in cells.iter().filter(|cell| cell.assigned > 0) {
            self.units
                .push(Unit { is_anchor: true, ..unit.confined(cell.assigned, &cell.candidates) });
        }
    }

    fn cells(&self, groups: &[Group], Member { unit, roles }: &Member) -> Vec<Cell> {
        let mut cells = vec![Cell { candidates: unit.candidates.clone(), ..Cell::default() }];
        for &(group, role) in roles {
            for cell in std::mem::take(&mut cells) {
                let pieces = groups[group].partition.pieces();
                for (domain, piece) in
                    pieces.filter(|(_, piece)| !piece.is_disjoint(&cell.candidates))
                {
                    let domains = [&cell.domains[..], &[(group, role, domain)]].concat();
                    cells.push(Cell { candidates: &cell.candidates & piece, domains, ..cell });
                }
            }
        }
        for cell in &mut cells {
            (cell.most, cell.price) = (self.most_units(&cell.candidates, unit), f64::INFINITY);
            for candidate in cell.candidates.ones() {
                let each = self.capacities.at(candidate).most(&unit.size);
                match self.candidates.new.get(candidate) {
                    Some(new) => {
                        cell.price = cell.price.min(new.price / f64::from(each.min(unit.count)))
                    }
                    None => cell.on_running = cell.on_running.saturating_add(each),
                }
            }
        }
        cells
    }
}

/// How many waiting units still need a partner of the affinity `index` in `domain`.
fn awaiting(groups: &[Group], index: usize, domain: usize, waiting: &[Member]) -> usize {
    let Group { placed, partition, .. } = &groups[index];
    if !groups[index].is_affinity() || placed[domain].selected > 0 {
        return 0;
    }
    let needs_it = |member: &&Member| {
        let reaches = |at: usize| !member.unit.candidates.is_disjoint(&partition.domains[at]);
        let scatters = || member.owned().any(|(other, _)| !groups[other].is_affinity());
        let is_served = || (0..placed.len()).any(|at| placed[at].selected > 0 && reaches(at));
        member.role(index).owners > 0 && reaches(domain) && (scatters() || !is_served())
    };
    waiting.iter().filter(needs_it).count()
}
