//! An A/B test of two clusters under one load, the [`Stimulus`].
//!
//! An [`Experiment`] plays each seed's script on both clusters at once, and adds what it saw to a
//! [`Record`]. A [`Report`] is a plain function of a record, so a saved one can be judged again.

mod arm;
mod cluster;
mod design;
mod page;
mod record;
mod report;
mod stimulus;
mod trial;

pub use design::{Design, Experiment};
pub use page::{html, serve};
pub use record::{Pair, Record};
pub use report::{Comparison, Report, Spread, Verdict};
pub use stimulus::{Stimulus, Trace};
pub use trial::Trial;
