//! Why each workload cannot use an instance type.

use spotwright_core::pricing::{matches_any, selects};

use super::{Concessions, Model, predicates};
use crate::{Error, Market, Request};

/// Each workload's id, with the rule that keeps it off `instance_type` if any does.
pub(crate) fn exclusions(
    market: &Market,
    request: &Request,
    instance_type: &str,
) -> Result<Vec<(String, Option<String>)>, Error> {
    let policy = &request.policy;
    let model = Model::of_types(
        market,
        request,
        &Concessions { unknown_cap: policy.unknown_cap, ..Concessions::default() },
        |_| true,
    )?;
    let own =
        model.new_sites(|candidate| model.candidates.type_of(candidate).name == instance_type);
    let offerings =
        market.instance_type(instance_type).into_iter().flat_map(|kind| &kind.offerings);
    let unsold = [
        (offerings.clone().next().is_none(), "the market has no offering of it"),
        (!selects(&policy.include, instance_type), "--include"),
        (matches_any(&policy.exclude, instance_type), "--exclude"),
        (
            !offerings
                .clone()
                .any(|offering| policy.capacity_types.contains(&offering.capacity_type)),
            "--capacity-type",
        ),
        (own.is_clear(), "the NodePools' requirements"),
    ];
    let unsold = unsold.into_iter().find(|(applies, _)| *applies).map(|(_, rule)| rule);
    let rule = |member: usize| {
        let usable = |class: &super::Class| {
            !class.traits.candidates.is_disjoint(&own)
                && class.lots.iter().flat_map(|(parts, _)| parts).any(|(part, _)| *part == member)
        };
        let among_pods = || {
            (!model.classes.iter().any(usable))
                .then_some("its pod affinity, topology spread or preferred node affinity")
        };
        unsold
            .or_else(|| predicates::blocking(own.clone(), &model.predicates[member]))
            .or_else(among_pods)
            .map(String::from)
    };
    Ok(model
        .members
        .iter()
        .enumerate()
        .map(|(index, member)| (member.workload.id.clone(), rule(index)))
        .collect())
}
