//! ResourceQuotas that would refuse some of the planned pods.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ResourceQuota;
use spotwright_core::{Bytes, Millicores, Operator, Pod, Requirement};

use crate::crds::karpenter::Quantities;
use crate::error::Error;
use crate::objects::resource_list::{ResourceList, is_bytes, is_cpu};
use crate::objects::selector;
use crate::objects::template::PodTemplate;

/// A quota on one of these refuses every pod that leaves it out.
const MUST_BE_STATED: [&str; 4] = ["cpu", "memory", "limits.cpu", "limits.memory"];

/// By a quota's name for the resource, without `requests.`.
type Amounts = BTreeMap<String, u64>;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Quota {
    hard: Amounts,
    used: Amounts,
    /// A pod counts if it meets them all.
    scopes: Vec<Requirement>,
}

/// Alike pods, as a quota sees them.
pub(super) struct Charge {
    each: Amounts,
    count: u32,
    /// The scopes that they are in, each with its value.
    scopes: BTreeMap<String, String>,
    /// True for pods that exist, which the quota has counted already.
    pub exists: bool,
}

impl Charge {
    pub fn new(template: &PodTemplate, pod: &Pod, count: u32) -> Self {
        let asked = &pod.requests;
        let standard = [
            ("pods", 1),
            ("cpu", asked.cpu.0),
            ("memory", asked.memory.0),
            ("ephemeral-storage", asked.ephemeral_storage.0),
            ("persistentvolumeclaims", template.new_claims.len() as u64),
            (
                "storage",
                template
                    .new_claims
                    .iter()
                    .map(|(_, claim)| claim.bytes)
                    .fold(0, u64::saturating_add),
            ),
        ];
        let mut each = asked.extended.clone();
        each.extend(standard.map(|(name, amount)| (name.into(), amount)));
        let limits = template.requests.limits.clone().into_amounts();
        each.extend(limits.into_iter().map(|(name, amount)| (format!("limits.{name}"), amount)));

        let effort =
            if asked.cpu.0 == 0 && asked.memory.0 == 0 { "BestEffort" } else { "NotBestEffort" };
        let life = if template.has_deadline { "Terminating" } else { "NotTerminating" };
        let mut scopes = BTreeMap::from([effort, life].map(|scope| (scope.into(), String::new())));
        scopes.extend(template.priority_class.clone().map(|class| ("PriorityClass".into(), class)));
        Self { each, count, scopes, exists: template.admitted }
    }
}

impl Quota {
    pub fn read(object: &ResourceQuota) -> Result<Self, Error> {
        let spec = object.spec.clone().unwrap_or_default();
        let rules = spec.scope_selector.and_then(|selector| selector.match_expressions);
        let named = spec.scopes.into_iter().flatten();
        let named = named.map(|scope| Ok(Requirement::new(scope, Operator::Exists, [""; 0])));
        Ok(Self {
            hard: amounts(spec.hard.as_ref())?,
            used: amounts(object.status.as_ref().and_then(|status| status.used.as_ref()))?,
            scopes: rules
                .iter()
                .flatten()
                .map(selector::scope)
                .chain(named)
                .collect::<Result<_, _>>()?,
        })
    }

    /// A clause for each limit that the pods which do not exist yet would break.
    ///
    /// `may_run_already` tells that they could be among those that the quota has counted, and
    /// `has_defaults` that a LimitRange fills in what a pod leaves out.
    pub fn breaches(
        &self,
        charges: &[Charge],
        may_run_already: bool,
        has_defaults: bool,
    ) -> Vec<String> {
        let in_scope =
            |charge: &&Charge| self.scopes.iter().all(|rule| rule.matches(&charge.scopes));
        let breach = |(name, hard): (&String, &u64)| {
            let sum = |exists: bool| {
                let own = charges.iter().filter(in_scope).filter(|charge| charge.exists == exists);
                own.fold(0u64, |sum, charge| {
                    let each = charge.each.get(name).copied().unwrap_or(0);
                    sum.saturating_add(each.saturating_mul(charge.count.into()))
                })
            };
            let counted = self.used.get(name).copied().filter(|_| !may_run_already).unwrap_or(0);
            let (new, total) = (sum(false), sum(false).saturating_add(sum(true).max(counted)));
            (new > 0 && total > *hard).then(|| {
                let [total, hard] = [total, *hard].map(|amount| spoken(name, amount));
                format!("it would refuse some of the planned pods, since {name} would come to {total} and it allows {hard}")
            })
        };
        let unstated = MUST_BE_STATED.into_iter().filter(|name| {
            let mut new =
                charges.iter().filter(in_scope).filter(|charge| !charge.exists && charge.count > 0);
            !has_defaults
                && self.hard.contains_key(*name)
                && new.any(|charge| charge.each.get(*name).is_none_or(|each| *each == 0))
        });
        let unstated = unstated.map(|name| format!("it would refuse the planned pods that state no {name}, unless a LimitRange gives one"));
        self.hard.iter().filter_map(breach).chain(unstated).collect()
    }
}

fn amounts(list: Option<&Quantities>) -> Result<Amounts, Error> {
    let mut amounts = Amounts::new();
    for (name, amount) in ResourceList::read(list)?.into_amounts() {
        let name = name.trim_start_matches("requests.").trim_start_matches("count/");
        let least = amounts.entry(name.into()).or_insert(amount);
        *least = amount.min(*least);
    }
    Ok(amounts)
}

fn spoken(name: &str, amount: u64) -> String {
    match name {
        _ if is_cpu(name) => Millicores(amount).vcpus().to_string(),
        _ if is_bytes(name) => format!("{:.2} GiB", Bytes(amount).gib()),
        _ => amount.to_string(),
    }
}
