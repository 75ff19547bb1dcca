//! Spread, affinity and anti-affinity over zones and other domains, turned into sets of candidates and quotas.
//!
//! A rule about pods that are placed already only closes domains. A workload's one rule about itself becomes
//! quotas, which leaves the choice to the solver. Anything more entangled is assigned beforehand.

mod assignment;
mod levels;
mod rule;

use std::rc::Rc;

use spotwright_solver::PodQuota;

use self::levels::{Domain, levels};
use self::rule::{Kind, Role, Rule};
use super::candidates::{CandidateSet, Candidates};
use super::members::Member;
use super::rooms::Rooms;
use super::supply::{Ledger, Supply};
use super::units::{Unit, Units};

pub(crate) struct Topology<'a, 'm> {
    pub members: &'m [Member<'a>],
    pub candidates: &'m Candidates<'a>,
    pub rooms: &'m Rooms<'a>,
    pub supply: &'m Supply<'a>,
    pub ledger: &'m mut Ledger,
    pub partitions: &'m mut Vec<Rc<[Option<u32>]>>,
}

/// A unit, and `(rule, role)` for each rule that it takes part in.
struct Participant {
    unit: Unit,
    roles: Vec<(usize, Role)>,
}

impl Participant {
    fn role(&self, rule: usize) -> Role {
        self.roles.iter().find(|(own, _)| *own == rule).map(|(_, role)| *role).unwrap_or_default()
    }
}

impl Topology<'_, '_> {
    pub fn apply_rules(&mut self, units: &mut Units) {
        let mut rules = Rule::all(self.members, self.candidates, self.rooms);
        if rules.is_empty() {
            return;
        }
        let roles = |unit: &Unit| {
            rules
                .iter()
                .enumerate()
                .filter_map(|(at, rule)| Some((at, rule.role(unit, self.members)?)))
                .collect()
        };
        let mut participants: Vec<Participant> = std::mem::take(&mut units.all)
            .into_iter()
            .map(|unit| Participant { roles: roles(&unit), unit })
            .collect();
        let mut subjects: Vec<Vec<usize>> = vec![Vec::new(); rules.len()];
        participants.iter().enumerate().for_each(|(at, participant)| {
            participant.roles.iter().for_each(|(rule, _)| subjects[*rule].push(at))
        });

        for (index, rule) in rules.iter_mut().enumerate() {
            self.close_domains(index, rule, &subjects[index], &mut participants, units);
        }
        for (index, rule) in rules.iter_mut().enumerate() {
            units.narrowed |=
                self.avoid_barren_domains(index, rule, &subjects[index], &mut participants);
        }
        let mut entangled = Vec::new();
        for participant in participants.into_iter().filter(|participant| participant.unit.count > 0)
        {
            match participant.roles[..] {
                [] => units.all.push(participant.unit),
                [(rule, _)]
                    if subjects[rule].len() == 1
                        && participant.unit.pods() == 1
                        && rules[rule].kind != Kind::Together =>
                {
                    self.limit_by_quota(&rules[rule], participant.unit, units);
                }
                _ => entangled.push(participant),
            }
        }
        assignment::assign(self, &mut rules, entangled, units);
    }

    /// Settles a rule for which no new pod's place depends on another's.
    fn close_domains(
        &self,
        index: usize,
        rule: &Rule,
        subjects: &[usize],
        participants: &mut [Participant],
        units: &mut Units,
    ) {
        let any =
            |has: fn(Role) -> u32| subjects.iter().any(|at| has(participants[*at].role(index)) > 0);
        let by_daemons = rule.met_by_daemons(self.candidates, self.rooms);
        if any(|role| role.bearers) && any(|role| role.carriers) && by_daemons.is_clear() {
            return;
        }
        for &at in subjects {
            let participant = &mut participants[at];
            let mut open = by_daemons.clone();
            // Where a DaemonSet is the partner, no pod is the first of its kind.
            let role = if by_daemons.is_clear() {
                participant.role(index)
            } else {
                Role { bearers: 0, ..participant.role(index) }
            };
            rule.partition
                .pieces()
                .filter(|(domain, _)| rule.allows(*domain, role))
                .for_each(|(_, candidates)| open.union_with(candidates));
            participant.unit.candidates.intersect_with(&open);
            participant.roles.retain(|(rule, _)| *rule != index);
            if participant.unit.candidates.is_clear() {
                units.refuse(&participant.unit, participant.unit.count, &rule.describe());
                participant.unit.count = 0;
            }
        }
    }

    /// A domain that spread counts but its pods cannot use would hold the floor at 0. If nothing needs a node
    /// there, none is bought, and it is no domain. True if that took candidates from any unit.
    fn avoid_barren_domains(
        &self,
        index: usize,
        rule: &mut Rule,
        subjects: &[usize],
        participants: &mut [Participant],
    ) -> bool {
        let Kind::Spread { skew, .. } = rule.kind else { return false };
        let bearers = || {
            subjects
                .iter()
                .map(|at| &participants[*at])
                .filter(|participant| participant.role(index).bearers > 0)
        };
        let fullest = rule.placed.iter().map(|placed| u64::from(placed.bearers)).max().unwrap_or(0);
        if bearers()
            .map(|participant| {
                u64::from(participant.unit.count) * u64::from(participant.unit.pods())
            })
            .sum::<u64>()
            + fullest
            <= skew.into()
        {
            return false;
        }
        let mut narrowed = false;
        for (domain, candidates) in rule.partition.domains.iter().enumerate() {
            let usable = subjects.iter().map(|at| &participants[*at]).any(|participant| {
                participant.role(index).bearers > 0
                    && !participant.unit.candidates.is_disjoint(candidates)
            });
            let needed = || {
                participants.iter().any(|participant| {
                    participant.unit.count > 0 && participant.unit.candidates.is_subset(candidates)
                })
            };
            if !usable
                && !candidates.contains_any_in_range(self.candidates.new.len()..)
                && !needed()
            {
                narrowed |= participants
                    .iter()
                    .any(|participant| !participant.unit.candidates.is_disjoint(candidates));
                participants.iter_mut().for_each(|participant| {
                    participant.unit.candidates.difference_with(candidates)
                });
                rule.live[domain] = false;
            }
        }
        narrowed
    }

    fn limit_by_quota(&mut self, rule: &Rule, mut unit: Unit, units: &mut Units) {
        let own = Role { bearers: 1, carriers: 1, brings_partner: false };
        let mut quotas: Vec<u32> =
            (0..rule.placed.len()).map(|domain| rule.allows(Some(domain), own).into()).collect();
        if let Kind::Spread { skew, min_domains } = rule.kind {
            let live: Vec<usize> =
                (0..rule.live.len()).filter(|domain| rule.live[*domain]).collect();
            let domain = |&at: &usize| Domain {
                count: rule.placed[at].bearers,
                room: self.room(&(&unit.candidates & &rule.partition.domains[at]), &unit),
            };
            let levels = levels(
                &live.iter().map(domain).collect::<Vec<_>>(),
                unit.count,
                skew,
                live.len() < min_domains as usize,
            );
            units.narrowed |= !levels.exact;
            quotas.fill(0);
            for ((&domain, pinned), quota) in live.iter().zip(levels.pinned).zip(levels.quotas) {
                units.keep(
                    Unit { anchor: true, ..unit.confined(pinned, &rule.partition.domains[domain]) },
                    || rule.describe(),
                );
                unit.count -= pinned;
                quotas[domain] = quota;
            }
            unit.candidates.difference_with(&rule.partition.outside);
        }
        for (candidates, _) in
            rule.partition.domains.iter().zip(&quotas).filter(|(_, quota)| **quota == 0)
        {
            unit.candidates.difference_with(candidates);
        }
        if unit.candidates.is_disjoint(&rule.partition.outside) {
            let reachable = rule
                .partition
                .domains
                .iter()
                .zip(&quotas)
                .filter(|(candidates, _)| !candidates.is_disjoint(&unit.candidates));
            let most = reachable
                .fold(0, |sum: u32, (_, quota)| sum.saturating_add(*quota))
                .min(unit.count);
            units.refuse(&unit, unit.count - most, &rule.describe());
            unit.count = most;
        }
        if quotas.iter().any(|quota| (1..unit.count).contains(quota)) {
            let known = self
                .partitions
                .iter()
                .position(|known| Rc::ptr_eq(known, &rule.partition.domain_of));
            let partition = known.unwrap_or_else(|| {
                self.partitions.push(rule.partition.domain_of.clone());
                self.partitions.len() - 1
            });
            unit.quotas.push(PodQuota {
                first: self.ledger.open(quotas.into_iter().map(f64::from)),
                partition,
                draw: 1,
            });
        }
        units.keep(unit, || rule.describe());
    }

    fn most(&self, candidate: usize, unit: &Unit) -> u32 {
        self.rooms.at(candidate).most(&unit.size)
    }

    /// How many of `unit` the candidates could take if nothing else used them. Assumed caps give way, so do not count.
    fn room(&self, candidates: &CandidateSet, unit: &Unit) -> u32 {
        let nodes = |candidate: usize| match self.candidates.new.get(candidate) {
            Some(new) if new.offering.cap.is_some() => self.ledger.caps[self.supply.offering(new)],
            Some(_) => u32::MAX,
            None => 1,
        };
        let mut room = 0u32;
        for candidate in candidates.ones() {
            room = room.saturating_add(self.most(candidate, unit).saturating_mul(nodes(candidate)));
            if room >= unit.count {
                break;
            }
        }
        room
    }
}
