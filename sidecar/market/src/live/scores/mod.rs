//! Spot Placement Scores on a budget.
//!
//! A score is asked for as a *configuration*: one instance type and a number of nodes in a region.
//! The answer covers every zone. AWS allows an account few new configurations a day, but lets it
//! repeat those of the last 24 hours. So the [`ledger`] records what was spent and learnt,
//! [`usage`] and [`prior`] say which pools matter, [`selection`] picks the next configuration,
//! [`round`] asks for it, and [`caps`] turns the answers into caps.

pub(crate) mod caps;
pub(crate) mod ledger;
mod prior;
pub(crate) mod round;
mod selection;
mod store;
mod usage;

pub use round::Pace;
pub use store::{LedgerFile, LedgerStore};
pub use usage::RecentPlans;
