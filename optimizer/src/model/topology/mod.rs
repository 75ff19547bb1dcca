//! Spread, affinity and anti-affinity over zones and other domains, turned into sets of candidates and quotas.
//!
//! A rule about pods that are placed already only closes domains. A workload's one rule about itself becomes
//! quotas, which leaves the choice to the solver. Anything more entangled is assigned beforehand.

mod assignment;
mod group;
mod spread_bounds;

use std::rc::Rc;

use itertools::Itertools;
use spotwright_core::fit::TopologyKind;
use spotwright_solver::PodQuota;

use self::group::{Group, Role};
use self::spread_bounds::{Domain, spread_bounds};
use super::classes::Unit;
use super::{CandidateSet, Model, Partition};

/// A unit, and `(group, role)` for each topology group that it is in.
struct Member {
    unit: Unit,
    roles: Vec<(usize, Role)>,
}

impl Member {
    fn role(&self, group: usize) -> Role {
        self.roles.iter().find(|(at, _)| *at == group).map(|(_, role)| *role).unwrap_or_default()
    }
}

impl Model<'_> {
    pub(super) fn apply_topology_rules(&mut self) {
        let mut groups = Group::all(self);
        let (mut members, mut members_of) = (Vec::new(), vec![Vec::new(); groups.len()]);
        let index = Group::index(&groups);
        let mut groups_of = self.workloads.iter().map(|w| index.selecting(w.pod)).collect_vec();
        for (at, group) in groups.iter().enumerate() {
            group.owners.iter().for_each(|owner| groups_of[*owner].push(at));
        }
        for unit in std::mem::take(&mut self.units) {
            let near =
                unit.pods.iter().flat_map(|(workload, _)| &groups_of[*workload]).sorted().dedup();
            let roles = near.filter_map(|&at| Some((at, groups[at].role(&unit, self)?)));
            let roles: Vec<(usize, Role)> = roles.collect();
            roles.iter().for_each(|(group, _)| members_of[*group].push(members.len()));
            members.push(Member { unit, roles });
        }

        for (index, group) in groups.iter().enumerate() {
            self.close_domains(index, group, &members_of[index], &mut members);
        }
        for (index, group) in groups.iter_mut().enumerate() {
            self.drop_unusable_domains(index, group, &members_of[index], &mut members);
        }
        let mut entangled = Vec::new();
        for member in members.into_iter().filter(|member| member.unit.count > 0) {
            let is_alone = |at: usize| members_of[at].len() == 1 && !groups[at].is_affinity();
            match member.roles[..] {
                [] => self.units.push(member.unit),
                [(at, _)] if is_alone(at) && member.unit.pod_count() == 1 => {
                    self.limit_by_quota(&groups[at], member.unit);
                }
                _ if self.relaxations.outer => self.units.push(member.unit),
                _ => entangled.push(member),
            }
        }
        self.assign_domains(&mut groups, entangled);
    }

    /// Settles a rule for which no new pod's place depends on another's. `own` are its members.
    fn close_domains(
        &mut self,
        index: usize,
        group: &Group,
        members: &[usize],
        all: &mut [Member],
    ) {
        let any = |has: fn(Role) -> u32| members.iter().any(|at| has(all[*at].role(index)) > 0);
        let by_daemons = group.daemons_for(TopologyKind::Affinity, self);
        if any(|role| role.selected) && any(|role| role.owners) && by_daemons.is_clear() {
            return;
        }
        for &at in members {
            let (mut open, mut role) = (by_daemons.clone(), all[at].role(index));
            if !by_daemons.is_clear() {
                // Where a DaemonSet is the partner, no pod is the first of its kind.
                role.selected = 0;
            }
            let allowed =
                group.partition.pieces().filter(|(domain, _)| group.allows(*domain, role));
            allowed.for_each(|(_, candidates)| open.union_with(candidates));
            let Member { unit, roles } = &mut all[at];
            unit.candidates.intersect_with(&open);
            roles.retain(|(group, _)| *group != index);
            if unit.candidates.is_clear() {
                self.refuse(unit, unit.count, &group.describe());
                unit.count = 0;
            }
        }
    }

    /// A domain that a spread counts but its pods cannot use would hold the least count at 0. If nothing needs
    /// a node there, none is bought, and it is no domain.
    fn drop_unusable_domains(
        &mut self,
        index: usize,
        group: &mut Group,
        members: &[usize],
        all: &mut [Member],
    ) {
        let TopologyKind::Spread { max_skew, .. } = group.rule.kind else { return };
        let selected =
            members.iter().copied().filter(|at| all[*at].role(index).selected > 0).collect_vec();
        let pods = selected
            .iter()
            .map(|at| u64::from(all[*at].unit.count) * u64::from(all[*at].unit.pod_count()));
        let fullest =
            group.placed.iter().map(|placed| u64::from(placed.selected)).max().unwrap_or(0);
        if pods.sum::<u64>() + fullest <= max_skew.into() {
            return;
        }
        for (domain, live) in group.partition.domains.iter().zip(&mut group.live) {
            *live = selected.iter().any(|at| !all[*at].unit.candidates.is_disjoint(domain))
                || domain.contains_any_in_range(self.candidates.new.len()..)
                || all
                    .iter()
                    .any(|any| any.unit.count > 0 && any.unit.candidates.is_subset(domain));
            for Member { unit, .. } in
                if *live || self.relaxations.outer { &mut [] } else { &mut *all }
            {
                self.narrowed |= !unit.candidates.is_disjoint(domain);
                unit.candidates.difference_with(domain);
            }
        }
    }

    fn limit_by_quota(&mut self, group: &Group, mut unit: Unit) {
        let Partition { domain_of, domains, outside } = &*group.partition;
        let one_pod = Role { selected: 1, owners: 1, brings_partner: false };
        let mut quotas: Vec<u32> =
            (0..domains.len()).map(|at| group.allows(Some(at), one_pod).into()).collect();
        if let TopologyKind::Spread { max_skew, min_domains } = group.rule.kind {
            let live = group.live.iter().positions(|live| *live).collect_vec();
            let domain = |&at: &usize| Domain {
                count: group.placed[at].selected,
                free: self.most_units(&(&unit.candidates & &domains[at]), &unit),
            };
            let (counts, too_few) =
                (live.iter().map(domain).collect_vec(), live.len() < min_domains as usize);
            let (bounds, is_exact) =
                spread_bounds(&counts, unit.count, (max_skew, too_few), self.relaxations.outer);
            self.narrowed |= !is_exact;
            quotas.fill(0);
            for (&at, (least, most)) in live.iter().zip(bounds) {
                self.keep(Unit { is_anchor: true, ..unit.confined(least, &domains[at]) }, |_| {
                    group.describe()
                });
                unit.count -= least;
                quotas[at] = most - least;
            }
            unit.candidates.difference_with(outside);
        }
        for (full, _) in domains.iter().zip(&quotas).filter(|(_, quota)| **quota == 0) {
            unit.candidates.difference_with(full);
        }
        if unit.candidates.is_disjoint(outside) {
            let reachable = domains
                .iter()
                .zip(&quotas)
                .filter(|(domain, _)| !domain.is_disjoint(&unit.candidates));
            let most =
                reachable.map(|(_, quota)| *quota).fold(0, u32::saturating_add).min(unit.count);
            self.refuse(&unit, unit.count - most, &group.describe());
            unit.count = most;
        }
        if quotas.iter().any(|quota| (1..unit.count).contains(quota)) {
            let known = self.partitions.iter().position(|known| Rc::ptr_eq(known, domain_of));
            let partition = known.unwrap_or(self.partitions.len());
            self.partitions.extend(known.is_none().then(|| domain_of.clone()));
            let first = self.residual.add_quotas(quotas.into_iter().map(f64::from));
            unit.quotas.push(PodQuota { first, partition, draw: 1 });
        }
        self.keep(unit, |_| group.describe());
    }

    /// How many of `unit` the candidates could take if nothing else used them. Assumed caps give way, so do not count.
    fn most_units(&self, candidates: &CandidateSet, unit: &Unit) -> u32 {
        let mut most = 0u32;
        for candidate in candidates.ones() {
            let nodes = match self.candidates.new.get(candidate) {
                Some(new) if new.offering.cap.is_some() => {
                    self.residual.caps[self.supply.offering(new)]
                }
                Some(_) => u32::MAX,
                None => 1,
            };
            most = most.saturating_add(
                self.capacities.at(candidate).most(&unit.size).saturating_mul(nodes),
            );
            if most >= unit.count {
                break;
            }
        }
        most
    }
}
