//! Karpenter's topology groups: for each rule between pods, how many of them each domain holds.
//!
//! Spread and anti-affinity over hosts need no group, since a node's room keeps those.

use std::collections::BTreeMap;

use crate::model::{CandidateSet, Model};
use crate::{Pod, PodSelector, label};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Rule {
    Spread { max_skew: u32, min_domains: u32 },
    Near,
    Away,
}

/// One rule of one member, or another pod's anti-affinity against it.
struct Group {
    rule: Rule,
    preferred: bool,
    /// Index into [`Topology::keys`].
    key: usize,
    /// By member, whether its pods count.
    counted: Vec<bool>,
    /// By domain. `None` for one that the rule leaves out.
    counts: Vec<Option<u32>>,
}

/// The domains of one node label.
struct Key {
    /// By candidate.
    domain_of: Vec<Option<u32>>,
    domains: usize,
}

#[derive(Default)]
pub(super) struct Topology {
    keys: Vec<Key>,
    groups: Vec<Group>,
    /// By member, the groups that bind its pods, and those that count them.
    binding: Vec<Vec<usize>>,
    counting: Vec<Vec<usize>>,
}

/// Whether the pod has a rule over zones or other domains wider than a host.
pub(super) fn has_rules(pod: &Pod) -> bool {
    let terms = pod.affinity.iter().chain(&pod.anti_affinity).map(|term| &term.topology_key);
    pod.spread
        .iter()
        .map(|spread| &spread.topology_key)
        .chain(terms)
        .any(|key| key != label::HOSTNAME)
}

impl Topology {
    pub fn new(model: &Model) -> Self {
        let members = model.members.len();
        let lists = vec![Vec::new(); members];
        let topology = Self { binding: lists.clone(), counting: lists, ..Self::default() };
        let mut builder = Builder { model, topology, keys: BTreeMap::new() };
        for (index, member) in model.members.iter().enumerate() {
            for spread in member.spread() {
                let mut nodes = model.candidates.all();
                let selectors = member.pod.node_selectors.iter();
                for selector in selectors.filter(|s| !s.from_volume && !spread.ignore_node_affinity)
                {
                    nodes.intersect_with(&model.candidates.selected_by(selector));
                }
                let min_domains = spread.min_domains.unwrap_or(0);
                let rule = Rule::Spread { max_skew: spread.max_skew, min_domains };
                let counts = |pod: &Pod| pod.is_selected_by(&spread.selector);
                builder.add(
                    &[index],
                    (rule, spread.preferred),
                    &spread.topology_key,
                    &nodes,
                    &counts,
                );
            }
            let all = &model.candidates.all();
            for term in member.affinity() {
                let partner = member.partner_selectors(term);
                let counts = |pod: &Pod| pod.meets(&partner);
                builder.add(
                    &[index],
                    (Rule::Near, term.preferred),
                    &term.topology_key,
                    all,
                    &counts,
                );
            }
            for term in member.anti_affinity() {
                let counts = |pod: &Pod| pod.is_selected_by(&term.selector);
                builder.add(
                    &[index],
                    (Rule::Away, term.preferred),
                    &term.topology_key,
                    all,
                    &counts,
                );
            }
        }
        builder.add_inverse_anti_affinity();
        builder.topology
    }

    /// Keeps those of `candidates` that lie in the one domain, for each rule, that the next pod of `member` would get.
    ///
    /// With `relaxed`, preferred rules are passed over.
    pub fn narrow(
        &self,
        member: usize,
        relaxed: bool,
        candidates: &mut Vec<u32>,
        rng: &mut fastrand::Rng,
    ) {
        let binding =
            self.binding[member].iter().filter(|g| !(relaxed && self.groups[**g].preferred));
        let groups = binding.map(|group| (*group, true));
        for (group, binds) in groups.chain(self.counting[member].iter().map(|g| (*g, false))) {
            let (group, mut best) = (&self.groups[group], None);
            let domain_of = &self.keys[group.key].domain_of;
            let mut domains: Vec<u32> = Vec::new();
            for domain in candidates.iter().filter_map(|candidate| domain_of[*candidate as usize]) {
                domains.extend((!domains.contains(&domain)).then_some(domain));
            }
            rng.shuffle(&mut domains);
            for domain in domains {
                let rank = if binds { group.rank(member, domain) } else { Some(0) };
                if let Some(rank) = rank.filter(|rank| best.is_none_or(|(least, _)| *rank < least))
                {
                    best = Some((rank, domain));
                }
            }
            // A node with no such label is beside no pod, and so breaks no anti-affinity.
            let needs_domain = binds && group.rule != Rule::Away;
            candidates.retain(|candidate| match domain_of[*candidate as usize] {
                Some(domain) => best.is_some_and(|(_, best)| best == domain),
                None => !needs_domain && best.is_none(),
            });
        }
    }

    /// Counts one more pod of `member` at `candidate`, or one fewer.
    pub fn record(&mut self, member: usize, candidate: u32, change: i32) {
        for group in &self.counting[member] {
            let group = &mut self.groups[*group];
            let domain = self.keys[group.key].domain_of[candidate as usize];
            if let Some(Some(count)) = domain.map(|domain| &mut group.counts[domain as usize]) {
                *count = count.saturating_add_signed(change);
            }
        }
    }

    pub fn has_preferences(&self, member: usize) -> bool {
        self.binding[member].iter().any(|group| self.groups[*group].preferred)
    }
}

impl Group {
    /// `None` if the next pod of `member` may not go to `domain`. Of the others, the lowest is chosen.
    fn rank(&self, member: usize, domain: u32) -> Option<u32> {
        let (count, known) = (self.counts[domain as usize]?, self.counts.iter().flatten());
        let is_counted = self.counted[member];
        let allowed = match self.rule {
            Rule::Spread { max_skew, min_domains } => {
                let too_few = known.clone().count() < min_domains as usize;
                let least = known.min().filter(|_| !too_few).unwrap_or(&0);
                count.saturating_add(is_counted.into()) <= least.saturating_add(max_skew)
            }
            // The first pod of a group that attracts itself may go anywhere.
            Rule::Near => count > 0 || (is_counted && known.max().is_none_or(|most| *most == 0)),
            Rule::Away => count == 0,
        };
        allowed.then_some(if self.rule == Rule::Near { 0 } else { count })
    }
}

struct Builder<'m, 'a> {
    model: &'m Model<'a>,
    topology: Topology,
    keys: BTreeMap<&'a str, usize>,
}

impl<'a> Builder<'_, 'a> {
    /// Adds a group that binds the members `bound`, over the domains of `nodes`, and counts the pods that `counts` accepts.
    fn add(
        &mut self,
        bound: &[usize],
        (rule, preferred): (Rule, bool),
        key: &'a str,
        nodes: &CandidateSet,
        counts: &dyn Fn(&Pod) -> bool,
    ) {
        if key == label::HOSTNAME || bound.is_empty() {
            return;
        }
        let (model, key) = (self.model, self.key(key));
        let Key { domain_of, domains } = &self.topology.keys[key];
        let mut held = vec![None; *domains];
        for (candidate, domain) in
            nodes.ones().filter_map(|candidate| Some((candidate, domain_of[candidate]?)))
        {
            let node = candidate
                .checked_sub(model.candidates.new.len())
                .map(|at| model.candidates.running[at]);
            let pods = node.into_iter().flat_map(|node| &node.pods).filter(|w| counts(&w.pod));
            let sum = held[domain as usize].get_or_insert(0u32);
            *sum = pods.fold(*sum, |sum, pods| sum.saturating_add(pods.count));
        }
        let counted: Vec<bool> = model.members.iter().map(|member| counts(member.pod)).collect();
        let Topology { groups, binding, counting, .. } = &mut self.topology;
        bound.iter().for_each(|member| binding[*member].push(groups.len()));
        for (list, _) in counting.iter_mut().zip(&counted).filter(|(_, counted)| **counted) {
            list.push(groups.len());
        }
        groups.push(Group { rule, preferred, key, counted, counts: held });
    }

    /// A pod's required anti-affinity also keeps the pods that it selects away from it.
    fn add_inverse_anti_affinity(&mut self) {
        let model = self.model;
        let running = model.candidates.running.iter().flat_map(|node| &node.pods).map(|w| &w.pod);
        let pods = model.members.iter().map(|member| member.pod).chain(running);
        let mut terms: Vec<_> = pods.flat_map(|pod| &pod.anti_affinity).collect();
        terms.retain(|term| !term.preferred && term.topology_key != label::HOSTNAME);
        terms.sort_unstable();
        terms.dedup();
        for term in terms {
            let bound = selected(model, &term.selector);
            let carries = |pod: &Pod| pod.anti_affinity.contains(term);
            self.add(
                &bound,
                (Rule::Away, false),
                &term.topology_key,
                &model.candidates.all(),
                &carries,
            );
        }
    }

    fn key(&mut self, key: &'a str) -> usize {
        *self.keys.entry(key).or_insert_with(|| {
            let mut numbers = BTreeMap::new();
            let mut number = |value| {
                let next = numbers.len() as u32;
                *numbers.entry(value).or_insert(next)
            };
            let domain_of =
                self.model.candidates.labels(key).map(|value| value.map(&mut number)).collect();
            self.topology.keys.push(Key { domain_of, domains: numbers.len() });
            self.topology.keys.len() - 1
        })
    }
}

fn selected(model: &Model, selector: &PodSelector) -> Vec<usize> {
    let members = model.members.iter().enumerate();
    members.filter(|(_, member)| member.pod.is_selected_by(selector)).map(|(at, _)| at).collect()
}
