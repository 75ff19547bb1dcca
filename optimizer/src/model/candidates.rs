//! A *candidate* is a kind of node that a pod could go to: each offering under each template, then each running node.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use spotwright_core::Catalog;
use spotwright_core::fit::Filter;
use spotwright_core::pricing::selects;

use super::labels::{LabelKind, cloud_label};
use super::templates::Template;
use crate::{
    CapacityType, Commitment, Error, InstanceType, Market, NodeClass, NodePool, NodeSelector,
    Offering, Policy, Request, Requirement, RunningNode, Taint, Zone, label,
};

/// Keeps memory within a few hundred megabytes.
const MAX_CANDIDATES: usize = 2_000_000;

pub(crate) type CandidateSet = FixedBitSet;
/// Reads one label of a node.
pub(crate) type LabelReader<'r, 'v> = &'r dyn Fn(&str) -> Option<&'v str>;

/// An offering under a template.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
    pub pool: Option<&'a NodePool>,
    /// Indices into the lists of [`Candidates`].
    pub template: usize,
    pub type_index: usize,
    pub zone: usize,
    /// Index into the policy's commitments.
    pub commitment: Option<usize>,
    pub price: f64,
}

impl<'a> Candidate<'a> {
    pub fn is_spot(&self) -> bool {
        self.offering.capacity_type == CapacityType::Spot
    }

    pub fn has_assumed_cap(&self) -> bool {
        self.is_spot() && self.offering.cap.is_none()
    }

    pub fn taints(&self) -> &'a [Taint] {
        self.pool.map_or(&[], |pool| &pool.taints)
    }

    /// Candidates of one *run* share a template and a type, and lie side by side.
    pub fn same_run(&self, other: &Self) -> bool {
        (self.template, self.type_index) == (other.template, other.type_index)
    }
}

/// A running node, with its type and zone as indices where the market knows them.
pub(crate) struct Running<'a> {
    pub node: &'a RunningNode,
    pub type_index: Option<usize>,
    pub zone: Option<usize>,
    pub is_spot: bool,
    /// Its offering, and what it costs with no commitment, where the market knows them.
    pub offering: Option<&'a Offering>,
    pub price: Option<f64>,
}

/// Candidates divided by their value of a label.
pub(crate) struct Partition {
    pub domain_of: Rc<[Option<u32>]>,
    pub domains: Vec<CandidateSet>,
    /// Candidates in no domain.
    pub outside: CandidateSet,
}

impl Partition {
    pub fn domain(&self, candidate: usize) -> Option<usize> {
        self.domain_of[candidate].map(|domain| domain as usize)
    }

    /// Each domain with its candidates, and then the candidates outside.
    pub fn pieces(&self) -> impl Iterator<Item = (Option<usize>, &CandidateSet)> {
        (0..).map(Some).zip(&self.domains).chain([(None, &self.outside)])
    }
}

pub(crate) struct Candidates<'a> {
    pub market: &'a Market,
    /// In order of name.
    pub types: Vec<&'a InstanceType>,
    /// In order of id, named as the request names them.
    pub zones: Vec<Zone>,
    pub templates: Vec<Template<'a>>,
    pub new: Vec<Candidate<'a>>,
    /// In order of name. Their indices follow those of `new`.
    pub running: Vec<Running<'a>>,
    /// For each NodePool that has no candidate, the rule that leaves it none.
    pub empty_pools: Vec<String>,
    passing: RefCell<HashMap<Filter<'a>, Rc<CandidateSet>>>,
    partitions: RefCell<HashMap<(&'a str, CandidateSet), Rc<Partition>>>,
}

impl<'a> Candidates<'a> {
    /// `wanted` can rule out types that no pod could use, to save time.
    pub fn new(
        market: &'a Market,
        request: &'a Request,
        templates: Vec<Template<'a>>,
        wanted: &dyn Fn(&InstanceType) -> bool,
    ) -> Result<Self, Error> {
        let types = market.instance_types.iter().sorted_by_key(|sold| &sold.name).collect_vec();
        if let Some(pair) = types.windows(2).find(|pair| pair[0].name == pair[1].name) {
            let field = format!("instance type {}", pair[0].name);
            return Err(Error::invalid(field, "appears twice in the market; merge the two"));
        }
        let zones = request.zones(market);
        let catalog = Catalog::new(market).with_zones(&zones);
        let locate = |node: &'a RunningNode| {
            let zone = catalog.zone_of(&node.labels);
            let index_of = |name| types.binary_search_by_key(&name, |sold| &sold.name).ok();
            let type_index = node.labels.get(label::INSTANCE_TYPE).and_then(index_of);
            let capacity_type = CapacityType::of_node(&node.labels);
            let sold = type_index.zip(zone.as_ref());
            Running {
                node,
                type_index,
                zone: zones.iter().position(|known| Some(&known.id) == zone.as_ref()),
                is_spot: capacity_type == CapacityType::Spot,
                offering: sold.and_then(|(at, zone)| types[at].offering(&zone.0, capacity_type)),
                price: catalog.price(&node.labels, &request.policy).map(|price| price.hourly.0),
            }
        };
        let running =
            request.running_nodes.iter().sorted_by_key(|node| &node.name).map(locate).collect();
        let (new, empty_pools, passing, partitions) = Default::default();
        let mut candidates = Self {
            market,
            types,
            zones,
            templates,
            new,
            running,
            empty_pools,
            passing,
            partitions,
        };

        let (policy, mut offered) = (&request.policy, Vec::new());
        for (index, sold) in candidates.types.iter().enumerate().filter(|(_, sold)| wanted(sold)) {
            if policy.includes(&sold.name) {
                offered.extend(candidates.offerings_of(index, policy)?);
            }
        }
        for template in 0..candidates.templates.len() {
            candidates.add_template(template, request, &offered);
            if candidates.new.len() > MAX_CANDIDATES {
                let problem = format!(
                    "together they allow over {MAX_CANDIDATES} offerings; plan fewer pools at once"
                );
                return Err(Error::invalid("NodePools", problem));
            }
        }
        candidates.empty_pools.dedup();
        Ok(candidates)
    }

    /// The type's offerings in order, each on-demand one followed by itself under every commitment that covers it.
    fn offerings_of(
        &self,
        type_index: usize,
        policy: &Policy,
    ) -> Result<Vec<Candidate<'a>>, Error> {
        let (instance_type, mut offered) = (self.types[type_index], Vec::new());
        let refuse = |offering: &Offering, problem| {
            Error::invalid(format!("{} in {}", instance_type.name, offering.zone), problem)
        };
        let is_allowed =
            |offering: &&Offering| policy.capacity_types.contains(&offering.capacity_type);
        for offering in instance_type.offerings.iter().filter(is_allowed) {
            let zone = self.zones.binary_search_by_key(&&offering.zone, |zone| &zone.id);
            let zone = zone.map_err(|_| refuse(offering, "the market does not list that zone"))?;
            let price = policy.price_of(&instance_type.name, offering).0;
            let (pool, template, commitment) = (None, 0, None);
            let plain = Candidate {
                instance_type,
                offering,
                pool,
                template,
                type_index,
                zone,
                commitment,
                price,
            };
            offered.push(plain);
            for (index, commitment) in (0..).zip(&policy.commitments) {
                if !plain.is_spot() && self.covers(commitment, &instance_type.name, Some(zone)) {
                    let price = policy.price_under(commitment, offering).0;
                    offered.push(Candidate { commitment: Some(index), price, ..plain });
                }
            }
        }
        let key = |new: &Candidate| (new.offering.capacity_type, new.zone, new.commitment);
        offered.sort_by_key(key);
        match offered.windows(2).find(|pair| key(&pair[0]) == key(&pair[1])) {
            Some(pair) => Err(refuse(pair[0].offering, "is offered twice; keep one price")),
            None => Ok(offered),
        }
    }

    /// Adds those of `offered` that the template allows, at the prices of any NodeOverlays.
    fn add_template(&mut self, template: usize, request: &Request, offered: &[Candidate<'a>]) {
        let Template { pool, requirements, .. } = &self.templates[template];
        let (class, policy, mut added) = (request.class_of(*pool), &request.policy, Vec::new());
        let under = |new: &Candidate<'a>| Candidate { template, pool: *pool, ..*new };
        let (by_offering, by_type): (Vec<_>, Vec<_>) =
            requirements.iter().partition(|rule| self.varies_by_offering(&rule.key));
        let meets =
            |new: &Candidate<'a>, rule: &Requirement| rule.allows(self.label(new, &rule.key));
        let runs = offered.chunk_by(Candidate::same_run);
        let allowed = runs.filter(|run| by_type.iter().all(|rule| meets(&under(&run[0]), rule)));
        for mut new in allowed.flatten().map(under) {
            if by_offering.iter().all(|rule| meets(&new, rule))
                && self.unlaunchable(&new, class).is_none()
            {
                if new.commitment.is_none() && !policy.overlays.is_empty() {
                    let label = |key: &str| self.label(&new, key);
                    new.price =
                        policy.price_of_node(&new.instance_type.name, new.offering, label).0;
                }
                added.push(new);
            }
        }
        if let Some(pool) = pool.filter(|_| added.is_empty() && !offered.is_empty()) {
            let mut left = offered.iter().map(under).collect_vec();
            let unmet = requirements.iter().find(|rule| {
                left.retain(|new| meets(new, rule));
                left.is_empty()
            });
            let why = unmet.map(|rule| format!("no offering on sale meets {rule}")).or_else(|| {
                let setting = self.unlaunchable(&left[0], class)?;
                Some(format!("no type that it allows suits its node class ({setting})"))
            });
            self.empty_pools.extend(why.map(|why| format!("NodePool {}: {why}", pool.name)));
        }
        self.new.extend(added);
    }

    /// What keeps `class` from launching a node at `candidate`, if anything does.
    fn unlaunchable(&self, candidate: &Candidate<'a>, class: &NodeClass) -> Option<String> {
        let lacking = class.features.difference(&candidate.instance_type.features).next();
        let unmet = |selector: &&NodeSelector| !selector.selects(|key| self.label(candidate, key));
        lacking.or_else(|| Some(&class.launchable.iter().find(unmet)?.origin)).cloned()
    }

    pub fn covers(
        &self,
        commitment: &Commitment,
        instance_type: &str,
        zone: Option<usize>,
    ) -> bool {
        let is_here = |name: &String| zone.is_some_and(|at| self.zones[at].is_called(name));
        selects(&commitment.instance_types, instance_type)
            && commitment.zone.as_ref().is_none_or(is_here)
    }

    pub fn len(&self) -> usize {
        self.new.len() + self.running.len()
    }

    /// `(candidate, node)` of each running node.
    pub fn running_nodes(&self) -> impl Iterator<Item = (usize, &'a RunningNode)> {
        (self.new.len()..).zip(self.running.iter().map(|running| running.node))
    }

    pub fn running_type(&self, running: &Running) -> Option<&'a InstanceType> {
        Some(self.types[running.type_index?])
    }

    /// A running spot node of no known pool has the worst risk.
    pub fn type_and_risk(&self, candidate: usize) -> (Option<usize>, f64) {
        let Some(running) = candidate.checked_sub(self.new.len()).map(|at| &self.running[at])
        else {
            let new = &self.new[candidate];
            return (Some(new.type_index), new.offering.planned_risk());
        };
        let worst = Offering::BAND_RISK.last().filter(|_| running.is_spot);
        (
            running.type_index,
            running.offering.map_or(*worst.unwrap_or(&0.0), Offering::planned_risk),
        )
    }

    /// The candidate of the same offering and template with no commitment. Those with one follow it.
    pub fn uncommitted(&self, candidate: usize) -> usize {
        self.new[..=candidate].iter().rposition(|new| new.commitment.is_none()).unwrap_or(candidate)
    }

    /// The taints of every template.
    pub fn taints(&self) -> impl Iterator<Item = &'a Taint> {
        self.templates.iter().filter_map(|template| template.pool).flat_map(|pool| &pool.taints)
    }

    /// One label of a new node.
    pub fn label(&self, candidate: &Candidate<'a>, key: &str) -> Option<&str> {
        let Candidate { instance_type, offering, pool, template, zone, .. } = *candidate;
        let custom = self.templates[template].labels.get(key).map(String::as_str);
        custom.or_else(|| {
            cloud_label(key, self.market, instance_type, offering, &self.zones[zone].name, pool)
        })
    }

    pub fn varies_by_offering(&self, key: &str) -> bool {
        use LabelKind::{CapacityType, Zone, ZoneId};
        matches!(LabelKind::of(key, self.market), Zone | ZoneId | CapacityType)
    }

    /// Each candidate's value of a label.
    pub fn labels(&self, key: &str) -> impl Iterator<Item = Option<&str>> {
        let new = self.new.iter().map(move |candidate| self.label(candidate, key));
        new.chain(
            self.running
                .iter()
                .map(move |running| running.node.labels.get(key).map(String::as_str)),
        )
    }

    pub fn none(&self) -> CandidateSet {
        CandidateSet::with_capacity(self.len())
    }

    pub fn all(&self) -> CandidateSet {
        let mut all = self.none();
        all.insert_range(..);
        all
    }

    /// The new candidates that are in `set`.
    pub fn new_in(&self, set: &CandidateSet) -> impl Iterator<Item = &Candidate<'a>> {
        set.ones().map_while(|candidate| self.new.get(candidate))
    }

    pub fn has_new(&self, set: &CandidateSet) -> bool {
        set.contains_any_in_range(..self.new.len())
    }

    /// The new candidates that `test` accepts.
    pub fn select_new(&self, test: impl Fn(&Candidate<'a>) -> bool) -> CandidateSet {
        let mut set = self.none();
        set.extend(self.new.iter().positions(test));
        set
    }

    /// The new candidates that `test` accepts. It is asked once a run, unless it reads a label that differs within one.
    pub fn select_by_label<'s>(
        &'s self,
        test: impl Fn(&Candidate<'a>, LabelReader<'_, 's>) -> bool,
    ) -> CandidateSet {
        let (mut set, mut start) = (self.none(), 0);
        for run in self.new.chunk_by(Candidate::same_run) {
            let varies = Cell::new(false);
            let first = test(&run[0], &|key| {
                varies.set(varies.get() || self.varies_by_offering(key));
                self.label(&run[0], key)
            });
            set.set_range(start..start + run.len(), first);
            for (at, new) in (start..).zip(if varies.get() { run } else { &[] }).skip(1) {
                set.set(at, test(new, &|key| self.label(new, key)));
            }
            start += run.len();
        }
        set
    }

    /// The new candidates whose template and type `test` accepts.
    pub fn select_by_type(&self, test: impl Fn(&Candidate<'a>) -> bool) -> CandidateSet {
        self.select_by_label(|candidate, _| test(candidate))
    }

    /// `set` and the running nodes that `test` accepts.
    pub fn with_running(
        &self,
        mut set: CandidateSet,
        test: impl Fn(&Running) -> bool,
    ) -> CandidateSet {
        set.extend(self.running.iter().positions(test).map(|at| self.new.len() + at));
        set
    }

    pub fn passing(&self, filter: Filter<'a>) -> Rc<CandidateSet> {
        let select = || {
            let new = self.select_by_label(|new, label| filter.passes(label, new.taints()));
            let passes =
                |Running { node, .. }: &Running| filter.matches(&node.labels, &node.taints);
            Rc::new(self.with_running(new, passes))
        };
        self.passing.borrow_mut().entry(filter).or_insert_with(select).clone()
    }

    pub fn passing_all(&self, filters: impl IntoIterator<Item = Filter<'a>>) -> CandidateSet {
        let mut set = self.all();
        filters.into_iter().for_each(|filter| set.intersect_with(&self.passing(filter)));
        set
    }

    /// The domains of `key` among the `counted` candidates, in order of name.
    pub fn partition(&self, key: &'a str, counted: CandidateSet) -> Rc<Partition> {
        let divide = |(_, counted): &(_, CandidateSet)| {
            let values =
                self.labels(key).enumerate().map(|(at, value)| value.filter(|_| counted[at]));
            let values = values.collect_vec();
            let names = Vec::from_iter(BTreeSet::from_iter(values.iter().flatten()));
            let number =
                |value: &Option<&str>| Some(names.binary_search(&value.as_ref()?).ok()? as u32);
            let domain_of: Rc<[Option<u32>]> = values.iter().map(number).collect();
            let (mut domains, mut outside) = (vec![self.none(); names.len()], self.none());
            for (candidate, domain) in domain_of.iter().enumerate() {
                let piece = domain.map_or(&mut outside, |at| &mut domains[at as usize]);
                piece.insert(candidate);
            }
            Rc::new(Partition { domain_of, domains, outside })
        };
        self.partitions.borrow_mut().entry((key, counted)).or_insert_with_key(divide).clone()
    }
}
