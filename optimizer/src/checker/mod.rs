//! Verifies a plan against the market and the request, sharing no logic with the solver.
//!
//! It asks whether a plan is allowed and truthfully priced, not whether it is the best. Preferred
//! rules may be given up, so it ignores them. Its work grows with node groups, never with the
//! number of nodes or pods in them.

mod annotations;
mod census;
mod choice;
mod fit;
mod labels;
mod money;
mod pattern;
mod scene;
mod supply;
mod topology;
mod violation;
mod zones;

pub(crate) use labels::Machine;
pub(crate) use money::node_price;
use scene::Scene;
use violation::Findings;
pub use violation::{Violation, ViolationKind};

use crate::{Market, Plan, Request};

/// Lists every way in which `plan` breaks a rule of `request` or misstates `market`.
///
/// [`plan`](crate::plan) runs this on its own answers. Call it to vet a plan from elsewhere, or
/// one that has aged.
pub fn check(market: &Market, request: &Request, plan: &Plan) -> Result<(), Vec<Violation>> {
    let mut found = Findings::default();
    let zones = zones::named(market, request, plan);
    let scene = Scene::new(market, &zones, request, plan, &mut found);
    census::check(&scene, &mut found);
    labels::check(&scene, &mut found);
    choice::check(&scene, &mut found);
    fit::check(&scene, &mut found);
    annotations::check(&scene, &mut found);
    topology::check(&scene, &mut found);
    supply::check(&scene, &mut found);
    money::check(&scene, &mut found);
    found.into_result()
}
