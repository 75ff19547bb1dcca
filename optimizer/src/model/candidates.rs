//! A *candidate* is a kind of node that a pod could go to: each offering under each template, then each running node.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use spotwright_core::pricing::{matches_any, selects};

use super::label_keys::Facet;
use super::templates::Template;
use crate::{
    CapacityType, Error, InstanceType, Market, NodeClass, NodeSelector, Offering, Policy, Request,
    Requirement, RunningNode, Zone, label,
};

/// Keeps memory within a few hundred megabytes.
const MAX_CANDIDATES: usize = 2_000_000;
/// A host name that no rule can name.
const NEW_HOST: &str = "(new node)";

pub(crate) type CandidateSet = FixedBitSet;

/// An offering under a template.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate<'a> {
    pub template: u32,
    /// Index into [`Candidates::types`].
    pub kind: u32,
    pub zone: u32,
    pub offering: &'a Offering,
    /// Index into the policy's commitments.
    pub commitment: Option<u32>,
    pub price: f64,
}

impl Candidate<'_> {
    pub fn is_spot(&self) -> bool {
        self.offering.capacity_type == CapacityType::Spot
    }

    /// Candidates of one run share a template and a type, and lie side by side.
    pub fn same_run(&self, other: &Self) -> bool {
        (self.template, self.kind) == (other.template, other.kind)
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
    pub running: Vec<&'a RunningNode>,
    /// For each template that has no candidate, the rule that leaves it none.
    pub barren: Vec<String>,
    matching: RefCell<HashMap<Requirement, Rc<CandidateSet>>>,
}

impl<'a> Candidates<'a> {
    /// `wanted` can rule out types that no pod could use, to save time.
    pub fn new(
        market: &'a Market,
        request: &'a Request,
        templates: Vec<Template<'a>>,
        wanted: impl Fn(&InstanceType) -> bool,
    ) -> Result<Self, Error> {
        let mut types: Vec<_> = market.instance_types.iter().collect();
        types.sort_by_key(|instance_type| &instance_type.name);
        if let Some(pair) = types.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(Error::invalid(
                format!("instance type {}", pair[0].name),
                "appears twice in the market; merge the two",
            ));
        }
        let mut running: Vec<_> = request.running_nodes.iter().collect();
        running.sort_by_key(|node| &node.name);
        let zones = request.zones(market);
        let mut candidates = Self {
            market,
            types,
            zones,
            templates,
            new: Vec::new(),
            running,
            barren: Vec::new(),
            matching: RefCell::default(),
        };

        let policy = &request.policy;
        let mut offered = Vec::new();
        for (kind, instance_type) in (0..).zip(&candidates.types) {
            if wanted(instance_type)
                && selects(&policy.include, &instance_type.name)
                && !matches_any(&policy.exclude, &instance_type.name)
            {
                candidates.list_offerings(policy, kind, &mut offered)?;
            }
        }
        let (mut new, mut barren) = (Vec::new(), Vec::new());
        for (index, template) in (0..).zip(&candidates.templates) {
            let rules =
                template.requirements.iter().map(|rule| (Facet::of(&rule.key, market), rule));
            let (by_offering, by_type): (Vec<_>, Vec<_>) =
                rules.partition(|(facet, _)| facet.varies_by_offering());
            let meets = |candidate: &Candidate, rules: &[(Facet, &Requirement)]| {
                rules.iter().all(|(facet, rule)| {
                    rule.allows(candidates.new_label(candidate, *facet, &rule.key))
                })
            };
            let (class, first) = (request.class_of(template.pool), new.len());
            for run in offered
                .chunk_by(Candidate::same_run)
                .filter(|run| meets(&Candidate { template: index, ..run[0] }, &by_type))
            {
                new.extend(
                    run.iter()
                        .map(|candidate| Candidate { template: index, ..*candidate })
                        .filter(|candidate| meets(candidate, &by_offering))
                        .filter(|candidate| candidates.unlaunchable(candidate, class).is_none()),
                );
            }
            if new.len() == first {
                barren.extend(candidates.why_barren(index, class, &offered));
            }
            if new.len() > MAX_CANDIDATES {
                return Err(Error::invalid(
                    "NodePools",
                    format!(
                        "together they allow over {MAX_CANDIDATES} offerings; plan fewer pools at once"
                    ),
                ));
            }
        }
        let priced_by_overlay = |candidate: &&mut Candidate| {
            candidate.commitment.is_none() && !policy.overlays.is_empty()
        };
        for candidate in new.iter_mut().filter(priced_by_overlay) {
            let name = &candidates.type_of(candidate).name;
            candidate.price = policy
                .price_of_node(name, candidate.offering, |key| candidates.label(candidate, key))
                .0;
        }
        barren.dedup();
        (candidates.new, candidates.barren) = (new, barren);
        Ok(candidates)
    }

    /// What keeps `class` from launching a node at `candidate`, if anything does.
    fn unlaunchable(&self, candidate: &Candidate, class: &NodeClass) -> Option<String> {
        let lacking = class.features.difference(&self.type_of(candidate).features).next();
        let unmet = |selector: &&NodeSelector| !selector.selects(|key| self.label(candidate, key));
        lacking.or_else(|| Some(&class.launchable.iter().find(unmet)?.origin)).cloned()
    }

    /// The first rule of a NodePool that leaves it none of the `offered` candidates.
    fn why_barren(
        &self,
        template: u32,
        class: &NodeClass,
        offered: &[Candidate],
    ) -> Option<String> {
        let mut left: Vec<_> =
            offered.iter().map(|candidate| Candidate { template, ..*candidate }).collect();
        let Template { pool, requirements, .. } = self.template_of(left.first()?);
        let name = &(*pool)?.name;
        for rule in requirements {
            left.retain(|candidate| rule.allows(self.label(candidate, &rule.key)));
            if left.is_empty() {
                return Some(format!("NodePool {name}: no offering on sale meets {rule}"));
            }
        }
        let setting = self.unlaunchable(left.first()?, class)?;
        Some(format!("NodePool {name}: no type that it allows suits its node class ({setting})"))
    }

    fn list_offerings(
        &self,
        policy: &Policy,
        kind: u32,
        offered: &mut Vec<Candidate<'a>>,
    ) -> Result<(), Error> {
        let (instance_type, start) = (self.types[kind as usize], offered.len());
        let refuse = |offering: &Offering, problem| {
            Error::invalid(format!("{} in {}", instance_type.name, offering.zone), problem)
        };
        for offering in instance_type
            .offerings
            .iter()
            .filter(|offering| policy.capacity_types.contains(&offering.capacity_type))
        {
            // Offerings usually come in order of zone, so the search starts where the last one ended.
            let from = offered.last().map_or(0, |candidate| candidate.zone as usize);
            let zone = (from..self.zones.len())
                .chain(0..from)
                .find(|zone| self.zones[*zone].id == offering.zone)
                .ok_or_else(|| refuse(offering, "the market does not list that zone"))?;
            let price = policy.price_of(&instance_type.name, offering).0;
            let candidate = Candidate {
                template: 0,
                kind,
                zone: zone as u32,
                offering,
                commitment: None,
                price,
            };
            offered.push(candidate);
            for (index, commitment) in (0..).zip(&policy.commitments) {
                if !candidate.is_spot() && self.covers(commitment, &instance_type.name, Some(zone))
                {
                    offered.push(Candidate {
                        commitment: Some(index),
                        price: commitment.rate.applied_to(offering.price).0 + policy.node_cost.0,
                        ..candidate
                    });
                }
            }
        }
        let key = |candidate: &Candidate| {
            (candidate.offering.capacity_type, candidate.zone, candidate.commitment)
        };
        offered[start..].sort_by_key(key);
        match offered[start..].windows(2).find(|pair| key(&pair[0]) == key(&pair[1])) {
            Some(pair) => Err(refuse(pair[0].offering, "is offered twice; keep one price")),
            None => Ok(()),
        }
    }

    pub fn covers(
        &self,
        commitment: &crate::Commitment,
        instance_type: &str,
        zone: Option<usize>,
    ) -> bool {
        let in_zone = |name: &String| {
            zone.is_some_and(|zone| {
                self.zones[zone].id.0 == *name || self.zones[zone].name == *name
            })
        };
        selects(&commitment.instance_types, instance_type)
            && commitment.zone.as_ref().is_none_or(in_zone)
    }

    pub fn len(&self) -> usize {
        self.new.len() + self.running.len()
    }

    pub fn type_of(&self, candidate: &Candidate) -> &'a InstanceType {
        self.types[candidate.kind as usize]
    }

    pub fn template_of(&self, candidate: &Candidate) -> &Template<'a> {
        &self.templates[candidate.template as usize]
    }

    /// `(candidate, node)` of each running node.
    pub fn running_nodes(&self) -> impl Iterator<Item = (usize, &'a RunningNode)> {
        (self.new.len()..).zip(self.running.iter().copied())
    }

    pub fn new_label(&self, candidate: &Candidate, facet: Facet, key: &str) -> Option<&str> {
        let instance_type = self.type_of(candidate);
        Some(match facet {
            Facet::Arch => &instance_type.arch,
            Facet::Os => instance_type.labels.get(label::OS).map_or("linux", String::as_str),
            Facet::InstanceType => &instance_type.name,
            Facet::Region => &self.market.region,
            Facet::Zone => &self.zones[candidate.zone as usize].name,
            Facet::ZoneId => &self.zones[candidate.zone as usize].id.0,
            Facet::CapacityType => candidate.offering.capacity_type.as_str(),
            Facet::Hostname => NEW_HOST,
            Facet::Other => {
                let Template { labels, pool, .. } = self.template_of(candidate);
                let own = labels.get(key).map(String::as_str);
                own.or_else(|| instance_type.label_in(*pool, key))?
            }
        })
    }

    /// One label of a new node.
    pub fn label(&self, candidate: &Candidate, key: &str) -> Option<&str> {
        self.new_label(candidate, Facet::of(key, self.market), key)
    }

    /// Each candidate's value of a label.
    pub fn labels<'s>(&'s self, key: &'s str) -> impl Iterator<Item = Option<&'s str>> {
        let facet = Facet::of(key, self.market);
        let new = self.new.chunk_by(Candidate::same_run).flat_map(move |run| {
            let shared = self.new_label(&run[0], facet, key);
            run.iter().map(move |candidate| {
                if facet.varies_by_offering() {
                    self.new_label(candidate, facet, key)
                } else {
                    shared
                }
            })
        });
        new.chain(self.running.iter().map(move |node| node.labels.get(key).map(String::as_str)))
    }

    pub fn none(&self) -> CandidateSet {
        CandidateSet::with_capacity(self.len())
    }

    pub fn all(&self) -> CandidateSet {
        let mut all = self.none();
        all.insert_range(..);
        all
    }

    pub fn collect(&self, members: impl Iterator<Item = bool>) -> CandidateSet {
        let mut set = self.none();
        members
            .enumerate()
            .filter(|(_, member)| *member)
            .for_each(|(candidate, _)| set.insert(candidate));
        set
    }

    /// The candidates whose template and type pass `new`, asked once a run, and the nodes that pass `running`.
    pub fn select(
        &self,
        mut new: impl FnMut(&Candidate) -> bool,
        mut running: impl FnMut(&RunningNode) -> bool,
    ) -> CandidateSet {
        let (mut set, mut start) = (self.none(), 0);
        for run in self.new.chunk_by(Candidate::same_run) {
            set.set_range(start..start + run.len(), new(&run[0]));
            start += run.len();
        }
        self.running_nodes().for_each(|(candidate, node)| set.set(candidate, running(node)));
        set
    }

    pub fn meeting(&self, requirement: &Requirement) -> Rc<CandidateSet> {
        let mut known = self.matching.borrow_mut();
        let set = known.entry(requirement.clone());
        set.or_insert_with(|| {
            Rc::new(
                self.collect(self.labels(&requirement.key).map(|value| requirement.allows(value))),
            )
        })
        .clone()
    }

    pub fn meeting_all(&self, requirements: &[Requirement]) -> CandidateSet {
        let mut set = self.all();
        requirements.iter().for_each(|requirement| set.intersect_with(&self.meeting(requirement)));
        set
    }

    pub fn selected_by(&self, selector: &NodeSelector) -> CandidateSet {
        let mut set = self.none();
        selector
            .terms
            .iter()
            .filter(|term| !term.is_empty())
            .for_each(|term| set.union_with(&self.meeting_all(term)));
        set
    }

    /// The market's type of a running node.
    pub fn kind_of(&self, node: &RunningNode) -> Option<usize> {
        let name = node.labels.get(label::INSTANCE_TYPE)?;
        self.types.binary_search_by(|instance_type| instance_type.name.cmp(name)).ok()
    }

    pub fn zone_of(&self, node: &RunningNode) -> Option<usize> {
        match self.market.zone_id_label.as_ref().and_then(|key| node.labels.get(key)) {
            Some(id) => self.zones.iter().position(|zone| zone.id.0 == *id),
            None => node
                .labels
                .get(label::ZONE)
                .and_then(|name| self.zones.iter().position(|zone| zone.name == *name)),
        }
    }
}

pub(crate) fn is_spot(node: &RunningNode) -> bool {
    node.labels.get(label::CAPACITY_TYPE).is_some_and(|value| value == CapacityType::Spot.as_str())
}
