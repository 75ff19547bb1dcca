//! Why each workload cannot use an instance type.

use spotwright_core::pricing::{matches_any, selects};

use super::{Model, Relaxations, predicates};
use crate::{Eligibility, Error, InstanceType, Market, Request};

pub(crate) fn exclusions(
    market: &Market,
    request: &Request,
    InstanceType { name, offerings, .. }: &InstanceType,
) -> Result<Vec<Eligibility>, Error> {
    let model = Model::of_types(market, request, &Relaxations::none(request), &|_| true)?;
    let (policy, of_type) =
        (&request.policy, model.candidates.select_by_type(|c| c.instance_type.name == *name));
    let unsold = [
        (offerings.is_empty(), "the market has no offering of it"),
        (!selects(&policy.include, name), "--include"),
        (matches_any(&policy.exclude, name), "--exclude"),
        (
            !offerings.iter().any(|o| policy.capacity_types.contains(&o.capacity_type)),
            "--capacity-type",
        ),
        (of_type.is_clear(), "the NodePools' requirements"),
    ];
    let unsold = unsold.into_iter().find(|(applies, _)| *applies).map(|(_, rule)| rule);
    let mut among_pods = vec![
        Some("its pod affinity, topology spread or preferred node affinity");
        model.workloads.len()
    ];
    let usable = model.classes.iter().filter(|class| !class.candidates.is_disjoint(&of_type));
    usable.flat_map(|class| class.workloads()).for_each(|workload| among_pods[workload] = None);
    let eligibility = |at: usize| {
        let rule = unsold.or_else(|| predicates::blocking(of_type.clone(), &model.predicates[at]));
        let excluded_by = rule.or(among_pods[at]).map(String::from);
        Eligibility { workload: model.workloads[at].id.into(), excluded_by }
    };
    Ok((0..model.workloads.len()).map(eligibility).collect())
}
