//! Answers about a plan, found by planning again with one input changed.

mod constraints;
mod frontier;
mod removal;
mod reprice;
mod variant;
mod why_not;

pub use constraints::{BindingConstraint, Explanation, explain};
pub use frontier::FrontierPoint;
pub use reprice::{GoneOffering, Repriced, reprice};
pub use variant::Variant;
pub use why_not::{Eligibility, WhyNot, why_not};
