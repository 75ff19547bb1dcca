//! Spot Placement Scores on a budget.
//!
//! A score is asked for as a *configuration*: one instance type and a number of nodes in a region.
//! The answer covers every zone. AWS allows an account few new configurations a day, but lets it
//! repeat those of the last 24 hours. So the [`ledger`] records what was spent and learnt,
//! [`reliance`] and [`prior`] say which pools matter, [`choice`] picks the next configuration,
//! [`round`] asks for it, and [`caps`] turns the answers into caps.

pub(crate) mod caps;
mod choice;
pub(crate) mod ledger;
mod ledger_file;
mod prior;
pub(crate) mod reliance;
pub(crate) mod round;
mod store;

pub use ledger_file::LedgerFile;
pub use reliance::RecentPlans;
pub use round::Pace;
pub use store::LedgerStore;
