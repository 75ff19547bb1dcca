//! Further savings that need a decision.

use std::collections::BTreeSet;

use spotwright_core::cluster::Owner;
use spotwright_optimizer::{Plan, label};
use spotwright_proto::v1::AuditOption;

use super::Audit;
use super::layout::Layout;
use super::right_size::Patches;
use super::variants::{Solved, Variant};
use crate::query::figures::quantity;

/// Each option's variant, its name, what to decide, and why it may have nothing to offer.
const OPTIONS: [(Variant, &str, &str, &str); 6] = [
    (
        Variant::Arm64,
        "arm64",
        "Allow arm64 nodes, and build the images for them",
        "arm64 is allowed already, or not on sale",
    ),
    (
        Variant::Spot,
        "spot",
        "Let on-demand NodePools and pods use spot. Single replicas stay on-demand",
        "Nothing that can move is held to on-demand",
    ),
    (
        Variant::RightSize,
        "right-size",
        "Lower requests to what pods use",
        "No request is known to be too high",
    ),
    (
        Variant::Unblock,
        "unblock",
        "Lift the budgets, annotations and NodePool settings that hold nodes",
        "No budget, annotation or setting holds a node",
    ),
    (
        Variant::WiderNodePools,
        "wider-nodepools",
        "Let NodePools use any instance type",
        "The NodePools allow every type already",
    ),
    (
        Variant::NodeGroups,
        "node-groups",
        "Hand the nodes of no NodePool to Karpenter",
        "No node outside the NodePools can move",
    ),
];

/// Empty for a variant that is no option.
pub(super) fn name_of(variant: Variant) -> &'static str {
    OPTIONS.iter().find(|(own, ..)| *own == variant).map_or("", |(_, name, ..)| name)
}

pub(super) fn list(
    audit: &Audit,
    solved: &Solved,
    today: &Layout,
    patches: Patches,
) -> Vec<AuditOption> {
    let option = |(variant, name, decision, nothing): (Variant, &str, &str, &str)| {
        let (plan, hourly_saving_usd) = (solved.plan(variant), solved.saving(variant));
        let summary = plan.map_or(nothing, |_| decision).into();
        let mut option =
            AuditOption { name: name.into(), hourly_saving_usd, summary, ..AuditOption::default() };
        match (variant, plan) {
            (Variant::Arm64, Some(plan)) if hourly_saving_usd > 0.0 => {
                option.images = images(audit, today, plan)
            }
            (Variant::RightSize, _) => {
                option.summary += &skipped(&patches);
                option.patches.clone_from(&patches.patches);
            }
            _ => {}
        }
        option
    };
    let mut options = OPTIONS.map(option).to_vec();
    options.sort_by(|a, b| b.hourly_saving_usd.total_cmp(&a.hourly_saving_usd));
    options
}

fn skipped(patches: &Patches) -> String {
    if !patches.has_source {
        return ": add VerticalPodAutoscalers to the dump, or give --prometheus-url".into();
    }
    let reasons = [
        (patches.autoscaled, "Left as they are, since an HPA scales on them"),
        (patches.too_new, "Left as they are for too little history"),
        (patches.too_low, "Below what is used, and not raised here"),
    ];
    let some = reasons.into_iter().filter(|(count, _)| *count > 0);
    some.map(|(count, why)| format!(". {why}: {}", quantity(count, "request"))).collect()
}

/// Those of the pods that `plan` moves to arm64 nodes, and of the DaemonSets that those nodes run.
fn images(audit: &Audit, today: &Layout, plan: &Plan) -> Vec<String> {
    let (after, _) = today.after(audit, plan);
    let is_arm = |labels: &spotwright_optimizer::Labels| {
        labels.get(label::ARCH).is_some_and(|arch| arch == "arm64")
    };
    let on_arm = |layout: &Layout| -> BTreeSet<_> {
        let nodes = layout.nodes.iter().filter(|node| is_arm(&node.labels));
        nodes.flat_map(|node| &node.pods).map(|pod| pod.key()).collect()
    };
    let moved = &on_arm(&after) - &on_arm(today);
    let daemon_sets: BTreeSet<&str> = (plan.nodes.iter().filter(|group| is_arm(&group.labels)))
        .flat_map(|group| group.daemon_sets.iter().map(String::as_str))
        .collect();
    let pods = audit.dump.cluster.pods.iter();
    let daemons =
        pods.filter(|pod| pod.owner == Owner::Node && daemon_sets.contains(&*pod.workload));
    let keys = moved.into_iter().chain(daemons.map(|pod| pod.key()));
    let images = keys.filter_map(|key| audit.dump.images.get(&key)).flatten();
    BTreeSet::from_iter(images).into_iter().cloned().collect()
}
