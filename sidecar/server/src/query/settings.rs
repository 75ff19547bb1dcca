//! A request's settings, checked by the same code as a policy file's.

use serde::de::value::{Error, StrDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer};
use spotwright_k8s::manifests::PlanSettings;
use spotwright_optimizer::{Objective, Policy};
use spotwright_proto::v1::Settings;

use crate::failure::Failure;

pub fn parse(given: Settings) -> Result<PlanSettings, Failure> {
    let negative =
        |cap| Failure::input(format!("unknown-cap: {cap} is negative; write a count from 0 up"));
    let unknown_cap = given.unknown_cap.map(|cap| u32::try_from(cap).map_err(|_| negative(cap)));
    let listed = |values: Vec<String>| Some(values).filter(|values| !values.is_empty());
    Ok(PlanSettings {
        objective: given.objective.map(|name| choice("objective", &name)).transpose()?,
        budget: given.budget_usd,
        max_premium: given.max_premium_percent,
        availability_weight: given.availability_weight,
        max_pool_share: given.max_pool_share,
        spread_replicas: given.spread_replicas,
        unknown_cap: unknown_cap.transpose()?,
        arch: choices("architectures", listed(given.architectures))?,
        include: listed(given.include),
        exclude: listed(given.exclude),
        node_cost: given.node_cost_usd,
        capacity_type: choices("capacity_types", listed(given.capacity_types))?,
        overhead: given.overhead.map(|name| choice("overhead", &name)).transpose()?,
        allow_burstable: given.allow_burstable,
        prefer: given.prefer,
        disk: given.disk,
        replicas: given.replicas.map(|name| choice("replicas", &name)).transpose()?,
        ..PlanSettings::default()
    })
}

/// The defaults, then the policy file, then the flags.
pub fn policy(from_file: &PlanSettings, from_flags: &PlanSettings) -> Result<Policy, Failure> {
    let mut policy = Policy::default();
    from_file.apply_to(&mut policy).map_err(Failure::input)?;
    from_flags.apply_to(&mut policy).map_err(|error| {
        Failure::input(format!("{}: {}", flag_name(&error.field), error.problem))
    })?;
    if policy.objective == Objective::Work && policy.budget.is_none() {
        return Err(Failure::input("objective: \"work\" needs a budget, in dollars an hour"));
    }
    Ok(policy)
}

fn choice<T: DeserializeOwned>(field: &str, name: &str) -> Result<T, Failure> {
    let name = name.to_ascii_lowercase();
    let text: StrDeserializer<Error> = name.as_str().into_deserializer();
    T::deserialize(text).map_err(|error| Failure::input(format!("{field}: {error}")))
}

fn choices<T: DeserializeOwned>(
    field: &str,
    names: Option<Vec<String>>,
) -> Result<Option<Vec<T>>, Failure> {
    names.map(|names| names.iter().map(|name| choice(field, name)).collect()).transpose()
}

/// `maxPoolShare` as `max-pool-share`.
fn flag_name(field: &str) -> String {
    let dashed = |c: char| c.is_ascii_uppercase().then_some('-').into_iter().chain([c]);
    field.chars().flat_map(dashed).collect::<String>().to_ascii_lowercase()
}
