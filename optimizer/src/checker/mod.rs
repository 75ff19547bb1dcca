//! Verifies a plan against the market and the request, with its own copy of the scheduling rules.
//!
//! It asks whether a plan is allowed and truthfully priced, not whether it is the best. Preferred
//! rules may be given up, so it ignores them. Its work grows with node groups, never with the
//! number of nodes or pods in them.

mod annotations;
mod choice;
mod cluster;
mod fit;
mod labels;
mod money;
mod moves;
mod pod_counts;
mod replicas;
mod supply;
mod topology;
mod violation;
mod zones;

use cluster::Cluster;
use violation::Findings;
pub use violation::{Violation, ViolationKind};

use crate::{Market, Plan, Request};

/// Lists every way in which `plan` breaks a rule of `request` or misstates `market`.
///
/// [`plan`](crate::plan) runs this on its own answers. Call it to vet a plan from elsewhere, or
/// one that has aged.
pub fn check(market: &Market, request: &Request, plan: &Plan) -> Result<(), Vec<Violation>> {
    let mut found = Findings::default();
    let request = &*moves::after(request, plan, &mut found);
    let zones = zones::named(market, request, plan);
    let cluster = Cluster::new(market, &zones, request, plan, &mut found);
    pod_counts::check(&cluster, &mut found);
    labels::check(&cluster, &mut found);
    choice::check(&cluster, &mut found);
    fit::check(&cluster, &mut found);
    annotations::check(&cluster, &mut found);
    topology::check(&cluster, &mut found);
    supply::check(&cluster, &mut found);
    replicas::check(&cluster, &mut found);
    money::check(&cluster, &mut found);
    found.into_result()
}
