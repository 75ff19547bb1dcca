//! Other instance types that hold the pods of a planned node.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use spotwright_core::cluster::{LivePod, Pool};
use spotwright_core::fit::{FreeResources, may_run};
use spotwright_core::{OfferingKey, label};
use spotwright_optimizer::{
    CapacityType, Hardware, InstanceType, Labels, Limits, NodeGroup, Objective, Offering, Resources,
};

use crate::nodes::planner::Planner;

/// How much dearer, and where speed counts how much slower, a type may be and still count as equal.
const TOLERANCE: f64 = 0.05;
/// EC2 Fleet gains little from more, and each may need a launch template.
const MOST_EQUALS: usize = 10;

/// A planned node with its NodePool and its pods.
#[derive(Clone, Copy)]
pub(super) struct PlannedNode<'a> {
    pub planner: &'a Planner<'a>,
    pub pool: &'a Pool,
    pub group: &'a NodeGroup,
    pub pods: &'a [Arc<LivePod>],
}

/// An offering that holds the node's pods.
struct Substitute<'a> {
    instance_type: &'a InstanceType,
    offering: &'a Offering,
    labels: Labels,
}

impl<'a> PlannedNode<'a> {
    /// The types to offer beside the planned one: its near equals, and then the cheapest that the NodePool's
    /// `minValues` call for. `None` if too few hold the pods. Pools `in_use` are no equals, to keep the pool share.
    pub fn alternatives(self, in_use: &HashSet<OfferingKey>) -> Option<Vec<String>> {
        let policy = &self.planner.resolved.settings.plan;
        let mut others = self.substitutes(self.group.capacity_type);
        others.retain(|other| {
            other.instance_type.name != self.group.instance_type && other.offering.cap != Some(0)
        });
        let is_allowed = |Substitute { instance_type: own, .. }: &Substitute| {
            policy.includes(&own.name) && (policy.allow_burstable || !own.burstable)
        };
        others.retain(is_allowed);
        let (mut offered, mut rest): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|other| self.is_equal(other, in_use));
        offered.truncate(MOST_EQUALS);
        // Fleet may well take the cheapest, so types that undercut the planned one come last.
        rest.sort_by_key(|other| self.price_of(other) <= self.group.price.0);

        // Karpenter counts the values of a label over the types alone, so a pinned zone or capacity type meets its own.
        let of_types =
            self.pool.plan.requirements.iter().filter(|rule| rule.key.contains("/instance-"));
        for (key, least) in of_types.filter_map(|rule| Some((&rule.key, rule.min_values? as usize)))
        {
            let labels = offered.iter().map(|other| &other.labels).chain([&self.group.labels]);
            let mut values: BTreeSet<_> =
                labels.filter_map(|labels| labels.get(key).cloned()).collect();
            let adds = |other: &mut Substitute| {
                values.len() < least
                    && other.labels.get(key).is_some_and(|own| values.insert(own.clone()))
            };
            offered.extend(rest.extract_if(.., adds));
            if values.len() < least {
                return None;
            }
        }
        Some(offered.into_iter().map(|other| other.instance_type.name.clone()).collect())
    }

    /// Whether Karpenter would replace it: on its defaults, an on-demand node whose pods fit a cheaper one.
    pub fn would_be_replaced(self) -> bool {
        let planned = self.planner.context.catalog.offering(&self.group.into());
        let Some(planned) = planned.filter(|own| own.capacity_type == CapacityType::OnDemand)
        else {
            return false;
        };
        let mut others = [CapacityType::Spot, CapacityType::OnDemand]
            .into_iter()
            .flat_map(|kind| self.substitutes(kind));
        self.pool.replaces_underutilized
            && others.any(|other| {
                other.offering.price.0 < planned.price.0 && other.offering.cap != Some(0)
            })
    }

    fn price_of(self, other: &Substitute) -> f64 {
        let label = |key: &str| other.labels.get(key).map(String::as_str);
        self.planner
            .resolved
            .settings
            .plan
            .price_of_node(&other.instance_type.name, other.offering, label)
            .0
    }

    fn is_equal(self, other: &Substitute, in_use: &HashSet<OfferingKey>) -> bool {
        let Self { planner, group, pool, pods } = self;
        let (own, price) = (other.instance_type, self.price_of(other));
        let is_elastic =
            |pod: &Arc<LivePod>| planner.context.cluster.elasticity(&pod.as_workload(1)).is_some();
        let is_fast_enough = || {
            own.scores.cpu.is_some_and(|score| score.value >= (1.0 - TOLERANCE) * group.cpu_score)
                || match planner.resolved.settings.plan.objective {
                    Objective::Auto => !pods.iter().any(is_elastic),
                    objective => objective == Objective::Cost,
                }
        };
        let is_no_larger = || {
            let planned = planner.context.catalog.instance_type(&group.instance_type);
            planned.is_some_and(|planned| own.cpu <= planned.cpu && own.memory <= planned.memory)
        };
        let key = || OfferingKey { instance_type: own.name.clone(), ..group.into() };
        // A cheaper type was passed over for a reason, such as its cap.
        (price > group.price.0 && price <= (1.0 + TOLERANCE) * group.price.0)
            && other.offering.planned_risk() <= group.risk
            && group.commitment.is_none()
            && pods.iter().all(|pod| {
                pod.shape.hardware == Hardware::default() && pod.shape.requests.extended.is_empty()
            })
            && (pool.plan.limits == Limits::default() || is_no_larger())
            && !in_use.contains(&key())
            && is_fast_enough()
    }

    /// Those in the node's zone and of its architecture, the cheapest first.
    fn substitutes(self, capacity_type: CapacityType) -> Vec<Substitute<'a>> {
        let Self { planner, pool, group, pods } = self;
        let (class, cluster) = (&pool.plan.node_class, planner.context.cluster);
        let Some(planned) = planner.market.instance_type(&group.instance_type) else {
            return Vec::new();
        };
        let mut sum = Resources::default();
        pods.iter().for_each(|pod| sum.grow(&pod.shape.requests));
        let mut common = group.labels.clone();
        planned.labels_in(Some(&pool.plan)).keys().for_each(|key| _ = common.remove(key));
        common.insert(label::CAPACITY_TYPE.into(), capacity_type.as_str().into());

        let substitute = |instance_type: &'a InstanceType| {
            let offering = instance_type.offering(&group.zone.0, capacity_type)?;
            let mut labels = common.clone();
            labels.extend(instance_type.labels_in(Some(&pool.plan)));
            labels.insert(label::INSTANCE_TYPE.into(), instance_type.name.clone());
            let can_launch = pool.plan.requirements.iter().all(|rule| rule.matches(&labels))
                && class.launchable.iter().all(|selector| selector.matches(&labels));
            let mut allocatable = instance_type.allocatable(class);
            allocatable.volumes = instance_type.volume_slots(class);
            let mut free = FreeResources::new(&allocatable);
            let daemons = cluster.daemons().map(|daemon| &daemon.pod);
            daemons
                .filter(|daemon| may_run(daemon, &labels, &group.taints))
                .for_each(|daemon| free.take(&daemon.requests));
            let fits = |pod: &Arc<LivePod>| {
                let holds =
                    free.holds(&pod.shape.requests) && may_run(&pod.shape, &labels, &group.taints);
                free.take(&pod.shape.requests);
                holds
            };
            (can_launch && pods.iter().all(fits)).then_some(Substitute {
                instance_type,
                offering,
                labels,
            })
        };
        let types = planner.market.instance_types.iter().filter(|own| {
            own.arch == planned.arch
                && own.cpu >= sum.cpu
                && own.memory >= sum.memory
                && class.features.is_subset(&own.features)
        });
        let mut all: Vec<_> = types.filter_map(substitute).collect();
        all.sort_by(|a, b| a.offering.price.0.total_cmp(&b.offering.price.0));
        all
    }
}
