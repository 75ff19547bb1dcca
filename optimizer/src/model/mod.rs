//! Compiles a market and a request into candidates, classes of pods and quotas. Every Kubernetes rule ends here.

mod candidates;
mod classes;
mod co_location;
mod daemons;
mod domains;
mod exclusions;
mod host_rules;
mod label_keys;
mod members;
mod predicates;
mod rooms;
mod scoring;
mod stage;
mod supply;
mod templates;
mod units;

use std::collections::HashMap;
use std::rc::Rc;

pub(crate) use candidates::{Candidate, CandidateSet, is_spot};
pub(crate) use classes::Part;
pub(crate) use exclusions::exclusions;
pub(crate) use label_keys::{Facet, STANDARD};
pub(crate) use members::{Concessions, Member};
pub(crate) use scoring::working_cpu;
pub(crate) use spotwright_core::pricing::matches_any;
use spotwright_solver::{PodQuota, Size};
pub(crate) use stage::{Purchase, Stage};
pub(crate) use supply::Ledger;

use self::candidates::Candidates;
use self::classes::Class;
use self::host_rules::HostRules;
use self::predicates::{Gatekeeper, Predicate};
use self::rooms::Rooms;
use self::scoring::{Scoring, Work};
use self::supply::Supply;
use self::templates::Templates;
use self::units::{Refusal, Unit, Units};
use crate::{Error, InstanceType, MAX_WORKLOADS, Market, Request, Requirement};

pub(crate) struct Model<'a> {
    pub request: &'a Request,
    pub members: Vec<Member<'a>>,
    pub candidates: Candidates<'a>,
    pub rooms: Rooms<'a>,
    pub supply: Supply<'a>,
    pub scoring: Scoring<'a>,
    /// By member.
    pub work: Vec<Work>,
    pub parts: Vec<Part>,
    pub sizes: Vec<Size>,
    predicates: Vec<Vec<Predicate>>,
    /// Empty unless [`Concessions::pod_by_pod`] is set.
    open_to: Vec<CandidateSet>,
    pub classes: Vec<Class<'a>>,
    pub partitions: Vec<Rc<[Option<u32>]>>,
    /// Before any pod is placed.
    pub ledger: Ledger,
    pub refusals: Vec<Refusal>,
    /// True when a rule was met by a choice that may have excluded better plans.
    pub narrowed: bool,
    pub warnings: Vec<String>,
}

impl<'a> Model<'a> {
    pub fn new(
        market: &'a Market,
        request: &'a Request,
        concessions: &Concessions,
    ) -> Result<Self, Error> {
        let rules = || {
            let pools = request.node_pools.iter().flat_map(|pool| &pool.requirements);
            request
                .workloads
                .iter()
                .flat_map(|workload| workload.pod.required_on_node())
                .chain(pools)
        };
        let own_arch = rules().any(|rule: &Requirement| {
            Facet::of(&rule.key, market) == Facet::Arch || rule.key.contains("/instance-")
        }) || !request.node_pools.is_empty();
        let architectures = &request.policy.architectures;
        let model =
            Self::of_types(market, request, concessions, |kind| match &concessions.shortlist {
                Some(types) => {
                    architectures.last() == Some(&kind.arch) || types.contains(&kind.name)
                }
                None => own_arch || architectures.contains(&kind.arch),
            })?;
        // A refusal names the architecture as its reason only if the other ones were there to be refused.
        if own_arch || concessions.shortlist.is_some() || model.refusals.is_empty() {
            Ok(model)
        } else {
            Self::of_types(market, request, concessions, |_| true)
        }
    }

    /// As [`Model::new`], with only the instance types that are `wanted`.
    pub fn of_types(
        market: &'a Market,
        request: &'a Request,
        concessions: &Concessions,
        wanted: impl Fn(&InstanceType) -> bool,
    ) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let members = Member::all(request, concessions);
        if members.len() > MAX_WORKLOADS {
            return Err(Error::invalid(
                "workloads",
                format!(
                    "{} is over the limit of {MAX_WORKLOADS}; plan them in parts",
                    members.len()
                ),
            ));
        }
        let Templates { all: templates, own } =
            Templates::new(market, request, &members, &mut warnings);
        let candidates = Candidates::new(market, request, templates, wanted)?;
        let host_rules = HostRules::new(request, &members);
        let rooms = Rooms::new(request, &members, &candidates, &host_rules, &mut warnings);
        let mut ledger = Ledger::default();
        let supply = Supply::new(request, &candidates, concessions, &mut ledger);
        let mut scoring = Scoring::new(market, &candidates.types);
        let work = members
            .iter()
            .map(|member| scoring.work_of(member.workload, request.policy.prefer))
            .collect::<Result<Vec<_>, _>>()?;
        let parts: Vec<Part> =
            members.iter().map(|member| Part::of(member.pod, &candidates)).collect();
        let sizes: Vec<Size> = members
            .iter()
            .map(|member| rooms.size(&member.pod.planned_requests(), host_rules.of_new(*member)))
            .collect();

        let open = Rc::new(open_sites(&candidates, &supply, &ledger));
        let mut keeper = Gatekeeper {
            candidates: &candidates,
            rooms: &rooms,
            policy: &request.policy,
            open,
            known: HashMap::new(),
            warnings: Default::default(),
        };
        let (mut units, mut all_gates, mut open_to) = (Units::default(), Vec::new(), Vec::new());
        for (index, (member, size)) in members.iter().zip(&sizes).enumerate() {
            let predicates =
                keeper.predicates(*member, size, own.as_ref().map(|own| own[index]))?;
            let mut allowed = predicates::passing(&candidates, &predicates);
            keeper.apply_preferences(*member, &mut allowed);
            open_to.extend(concessions.pod_by_pod.then(|| allowed.clone()));
            let unit = Unit {
                parts: vec![(index, 1)],
                count: member.count,
                size: size.clone(),
                candidates: allowed,
                quotas: Vec::new(),
                anchor: false,
            };
            units.keep(unit, || why_none(&candidates, &predicates));
            all_gates.push(predicates);
        }
        warnings.extend(keeper.warnings);

        let mut partitions = Vec::new();
        co_location::co_locate(&mut units, &members, &candidates, &rooms);
        limit_spot_shares(&mut units, &members, &candidates, &mut ledger, &mut partitions);
        domains::Topology {
            members: &members,
            candidates: &candidates,
            rooms: &rooms,
            supply: &supply,
            ledger: &mut ledger,
            partitions: &mut partitions,
        }
        .apply_rules(&mut units);
        let classes = classes::classes(units.all, &members, &work, &parts, &request.policy);
        ledger.units =
            classes.iter().map(|class| class.lots.iter().map(|(_, count)| count).sum()).collect();
        let (refusals, narrowed) = (units.refusals, units.narrowed);
        Ok(Self {
            request,
            members,
            candidates,
            rooms,
            supply,
            scoring,
            work,
            parts,
            sizes,
            predicates: all_gates,
            open_to,
            classes,
            partitions,
            ledger,
            refusals,
            narrowed,
            warnings,
        })
    }

    /// The quotas that one unit of `class` draws from at `candidate`.
    pub fn pod_draws(
        &self,
        class: usize,
        candidate: usize,
    ) -> impl Iterator<Item = (usize, u32)> + Clone {
        let traits = &self.classes[class].traits;
        let by_domain =
            traits.quotas.iter().filter_map(move |quota| quota.at(&self.partitions, candidate));
        self.supply.share(candidate).map(|quota| (quota, traits.pods)).into_iter().chain(by_domain)
    }

    /// The candidates that a member's pod may use or prefers, whatever the other pods do.
    pub fn open_to(&self, member: usize) -> &CandidateSet {
        &self.open_to[member]
    }

    /// The new candidates that `wanted` accepts.
    pub fn new_sites(&self, wanted: impl Fn(&Candidate) -> bool) -> CandidateSet {
        self.candidates.collect(self.candidates.new.iter().map(wanted))
    }
}

fn open_sites(candidates: &Candidates, supply: &Supply, ledger: &Ledger) -> CandidateSet {
    let within_quotas = |candidate: &Candidate| {
        supply
            .draws(candidates, candidate)
            .iter()
            .all(|&(quota, draw)| ledger.quotas[quota] + 1e-9 >= draw)
    };
    // An assumed cap of 0 is still relaxed if need be.
    let has_cap = |candidate: &Candidate| {
        candidate.offering.cap.is_none() || ledger.caps[supply.offering(candidate)] > 0
    };
    let new = candidates.new.iter().map(|candidate| {
        has_cap(candidate) && (ledger.quotas.is_empty() || within_quotas(candidate))
    });
    candidates.collect(new.chain(candidates.running.iter().map(|node| !node.unschedulable)))
}

fn why_none(candidates: &Candidates, predicates: &[Predicate]) -> String {
    match predicates::blocking(candidates.select(|_| true, |_| false), predicates) {
        Some(rule) if !candidates.new.is_empty() => {
            let pooled = candidates.templates.iter().any(|template| template.pool.is_some());
            let among = if pooled { ", among the types that the NodePools allow" } else { "" };
            let barren = candidates.barren.iter().map(|why| format!("; {why}")).collect::<String>();
            format!("{rule}{among}{barren}")
        }
        _ if !candidates.barren.is_empty() => candidates.barren.join("; "),
        _ => "what the market sells, --include, --exclude, --capacity-type and the NodePools' requirements".into(),
    }
}

/// Gives each workload with `max-spot-share` a quota of pods on spot, less those that run there already.
fn limit_spot_shares(
    units: &mut Units,
    members: &[Member],
    candidates: &Candidates,
    ledger: &mut Ledger,
    partitions: &mut Vec<Rc<[Option<u32>]>>,
) {
    for (index, member) in members.iter().enumerate() {
        let Some(share) = member.pod.hardware.max_spot_share.filter(|share| *share < 1.0) else {
            continue;
        };
        let running = |on: &dyn Fn(&crate::RunningNode) -> bool| -> f64 {
            let pods =
                candidates.running.iter().filter(|node| on(node)).flat_map(|node| &node.pods);
            pods.filter(|pods| pods.id == member.workload.id)
                .map(|pods| f64::from(pods.count))
                .sum()
        };
        let allowed = (share * (f64::from(member.workload.count) + running(&|_| true)) + 1e-9)
            .floor()
            - running(&candidates::is_spot);
        if partitions.is_empty() {
            let on_spot = candidates
                .new
                .iter()
                .map(Candidate::is_spot)
                .chain(candidates.running.iter().map(|node| candidates::is_spot(node)));
            partitions.push(on_spot.map(|spot| spot.then_some(0)).collect());
        }
        let first = ledger.open([allowed]);
        for unit in &mut units.all {
            let own = unit.parts.iter().filter(|(part, _)| *part == index);
            unit.quotas.extend(own.map(|(_, pods)| PodQuota { first, partition: 0, draw: *pods }));
        }
    }
}
