//! Settings that were asked for, and that a NodePool or its node class overrules.

use std::collections::BTreeSet;

use spotwright_k8s::manifests::PlanSettings;
use spotwright_optimizer::{Bytes, Market, NodePool, Plan, Request, label};

use super::Question;

/// Which settings a flag or the policy file gave. A default gives way in silence.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExplicitSettings {
    arch: bool,
    capacity_type: bool,
    no_burstable: bool,
}

impl ExplicitSettings {
    pub fn new(from_file: &PlanSettings, from_flags: &PlanSettings) -> Self {
        Self {
            arch: from_flags.arch.is_some() || from_file.arch.is_some(),
            capacity_type: from_flags.capacity_type.is_some() || from_file.capacity_type.is_some(),
            no_burstable: from_flags.allow_burstable.or(from_file.allow_burstable) == Some(false),
        }
    }
}

/// Gives `disk` to each node class that has no size of its own, and returns a warning for each of the others.
pub fn set_disk(request: &mut Request, disk: Bytes) -> Vec<String> {
    request.node_class.disk = Some(disk);
    let overruled = |pool: &mut NodePool| {
        let own = *pool.node_class.disk.get_or_insert(disk);
        let (name, gib) = (&pool.name, own.gib());
        (own != disk).then(|| {
            format!("--disk does not apply to NodePool {name}, whose node class gives {gib} GiB")
        })
    };
    request.node_pools.iter_mut().filter_map(overruled).collect()
}

/// A warning for each given setting and each NodePool that overrules it.
pub fn of_flags(market: &Market, question: &Question, plan: &Plan) -> Vec<String> {
    let (given, policy) = (question.explicit, &question.request.policy);
    let mut warnings = Vec::new();
    for pool in &question.request.node_pools {
        let mut warn = |flag: &str, why: String| {
            warnings.push(format!("{flag} is overridden by NodePool {}, which {why}", pool.name));
        };
        let bought = plan.nodes.iter().filter(|group| group.node_pool.as_ref() == Some(&pool.name));
        let bought: Vec<_> =
            bought.filter_map(|g| market.instance_type(&g.instance_type)).collect();

        let asked: BTreeSet<_> = policy.architectures.iter().map(String::as_str).collect();
        let stated = allowed(pool, label::ARCH, ["amd64", "arm64"]);
        let by_name = || {
            let rules = pool.requirements.iter().flat_map(|rule| &rule.values);
            let named =
                bought.iter().filter(|t| rules.clone().any(|v| *v == t.name || *v == t.family));
            asked.iter().copied().chain(named.map(|t| t.arch.as_str())).collect()
        };
        let in_effect = stated.unwrap_or_else(by_name);
        if given.arch && in_effect != asked {
            warn("--arch", format!("allows {}", Vec::from_iter(in_effect).join(" and ")));
        }

        let sold = allowed(pool, label::CAPACITY_TYPE, ["spot", "on-demand"]);
        let lacking = policy.capacity_types.iter().map(|kind| kind.as_str());
        let mut lacking =
            lacking.filter(|kind| sold.as_ref().is_some_and(|sold| !sold.contains(kind)));
        if let Some(kind) = lacking.next().filter(|_| given.capacity_type) {
            warn("--capacity-type", format!("allows no {kind} nodes"));
        }

        if let Some(burstable) = bought.iter().find(|t| t.burstable && given.no_burstable) {
            let why = format!("lets pods ask for {} by name", burstable.name);
            warn("--allow-burstable=false", why);
        }
    }
    warnings
}

/// Which of `values` the pool allows for `key`, if it has a rule on it.
fn allowed<'a>(pool: &NodePool, key: &str, values: [&'a str; 2]) -> Option<BTreeSet<&'a str>> {
    let (fixed, rules) = (pool.labels.get(key), pool.requirements.iter().filter(|r| r.key == key));
    let allows = |value: &&str| {
        fixed.is_none_or(|fixed| fixed == value) && rules.clone().all(|r| r.allows(Some(value)))
    };
    (fixed.is_some() || rules.clone().next().is_some())
        .then(|| values.into_iter().filter(allows).collect())
}
