//! Spread, affinity and anti-affinity over zones and other domains, turned into site sets and quotas.
//!
//! A rule about pods that are placed already only closes domains. A workload's one rule about itself becomes
//! quotas, which leaves the choice to the solver. Anything more entangled is dealt out beforehand.

mod dealing;
mod levels;
mod rule;

use std::rc::Rc;

use spotwright_solver::PodQuota;

use self::levels::{Domain, levels};
use self::rule::{Kind, Role, Rule};
use super::members::Member;
use super::rooms::Rooms;
use super::sites::{SiteSet, Sites};
use super::supply::{Ledger, Supply};
use super::units::{Unit, Units};

pub(crate) struct Table<'a, 'm> {
    pub members: &'m [Member<'a>],
    pub sites: &'m Sites<'a>,
    pub rooms: &'m Rooms<'a>,
    pub supply: &'m Supply<'a>,
    pub ledger: &'m mut Ledger,
    pub partitions: &'m mut Vec<Rc<[Option<u32>]>>,
}

/// A unit, and `(rule, role)` for each rule that it takes part in.
struct Player {
    unit: Unit,
    roles: Vec<(usize, Role)>,
}

impl Player {
    fn role(&self, rule: usize) -> Role {
        self.roles.iter().find(|(own, _)| *own == rule).map(|(_, role)| *role).unwrap_or_default()
    }
}

impl Table<'_, '_> {
    pub fn apply_rules(&mut self, units: &mut Units) {
        let mut rules = Rule::all(self.members, self.sites, self.rooms);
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
        let mut players: Vec<Player> = std::mem::take(&mut units.all)
            .into_iter()
            .map(|unit| Player { roles: roles(&unit), unit })
            .collect();
        let mut cast: Vec<Vec<usize>> = vec![Vec::new(); rules.len()];
        players.iter().enumerate().for_each(|(at, player)| {
            player.roles.iter().for_each(|(rule, _)| cast[*rule].push(at))
        });

        for (index, rule) in rules.iter_mut().enumerate() {
            self.close_domains(index, rule, &cast[index], &mut players, units);
        }
        for (index, rule) in rules.iter_mut().enumerate() {
            units.narrowed |= self.avoid_barren_domains(index, rule, &cast[index], &mut players);
        }
        let mut entangled = Vec::new();
        for player in players.into_iter().filter(|player| player.unit.count > 0) {
            match player.roles[..] {
                [] => units.all.push(player.unit),
                [(rule, _)]
                    if cast[rule].len() == 1
                        && player.unit.pods() == 1
                        && rules[rule].kind != Kind::Together =>
                {
                    self.limit_by_quota(&rules[rule], player.unit, units);
                }
                _ => entangled.push(player),
            }
        }
        dealing::deal(self, &mut rules, entangled, units);
    }

    /// Settles a rule for which no new pod's place depends on another's.
    fn close_domains(
        &self,
        index: usize,
        rule: &Rule,
        cast: &[usize],
        players: &mut [Player],
        units: &mut Units,
    ) {
        let any = |has: fn(Role) -> u32| cast.iter().any(|at| has(players[*at].role(index)) > 0);
        let by_daemons = rule.met_by_daemons(self.sites, self.rooms);
        if any(|role| role.bearers) && any(|role| role.carriers) && by_daemons.is_clear() {
            return;
        }
        for &at in cast {
            let player = &mut players[at];
            let mut open = by_daemons.clone();
            // Where a DaemonSet is the partner, no pod is the first of its kind.
            let role = if by_daemons.is_clear() {
                player.role(index)
            } else {
                Role { bearers: 0, ..player.role(index) }
            };
            rule.partition
                .pieces()
                .filter(|(domain, _)| rule.allows(*domain, role))
                .for_each(|(_, sites)| open.union_with(sites));
            player.unit.sites.intersect_with(&open);
            player.roles.retain(|(rule, _)| *rule != index);
            if player.unit.sites.is_clear() {
                units.refuse(&player.unit, player.unit.count, &rule.describe());
                player.unit.count = 0;
            }
        }
    }

    /// A domain that spread counts but its pods cannot use would hold the floor at 0. If nothing needs a node
    /// there, none is bought, and it is no domain. True if that took sites from any unit.
    fn avoid_barren_domains(
        &self,
        index: usize,
        rule: &mut Rule,
        cast: &[usize],
        players: &mut [Player],
    ) -> bool {
        let Kind::Spread { skew, .. } = rule.kind else { return false };
        let bearers =
            || cast.iter().map(|at| &players[*at]).filter(|player| player.role(index).bearers > 0);
        let fullest = rule.placed.iter().map(|placed| u64::from(placed.bearers)).max().unwrap_or(0);
        if bearers()
            .map(|player| u64::from(player.unit.count) * u64::from(player.unit.pods()))
            .sum::<u64>()
            + fullest
            <= skew.into()
        {
            return false;
        }
        let mut narrowed = false;
        for (domain, sites) in rule.partition.domains.iter().enumerate() {
            let usable = cast.iter().map(|at| &players[*at]).any(|player| {
                player.role(index).bearers > 0 && !player.unit.sites.is_disjoint(sites)
            });
            let needed = || {
                players
                    .iter()
                    .any(|player| player.unit.count > 0 && player.unit.sites.is_subset(sites))
            };
            if !usable && !sites.contains_any_in_range(self.sites.new.len()..) && !needed() {
                narrowed |= players.iter().any(|player| !player.unit.sites.is_disjoint(sites));
                players.iter_mut().for_each(|player| player.unit.sites.difference_with(sites));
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
                room: self.room(&(&unit.sites & &rule.partition.domains[at]), &unit),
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
            unit.sites.difference_with(&rule.partition.outside);
        }
        for (sites, _) in
            rule.partition.domains.iter().zip(&quotas).filter(|(_, quota)| **quota == 0)
        {
            unit.sites.difference_with(sites);
        }
        if unit.sites.is_disjoint(&rule.partition.outside) {
            let reachable = rule
                .partition
                .domains
                .iter()
                .zip(&quotas)
                .filter(|(sites, _)| !sites.is_disjoint(&unit.sites));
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

    fn most(&self, site: usize, unit: &Unit) -> u32 {
        self.rooms.at(site).most(&unit.size)
    }

    /// How many of `unit` the sites could take if nothing else used them. Assumed caps give way, so do not count.
    fn room(&self, sites: &SiteSet, unit: &Unit) -> u32 {
        let nodes = |site: usize| match self.sites.new.get(site) {
            Some(new) if new.offering.cap.is_some() => self.ledger.caps[self.supply.offering(new)],
            Some(_) => u32::MAX,
            None => 1,
        };
        let mut room = 0u32;
        for site in sites.ones() {
            room = room.saturating_add(self.most(site, unit).saturating_mul(nodes(site)));
            if room >= unit.count {
                break;
            }
        }
        room
    }
}
