//! Trains and scores models of failure and demand.
//!
//! Files become a [`Dataset`], [`train`] fits a model on its earlier rows, and [`evaluate`] scores one on the later.

mod boosting;
mod data;
mod evaluation;
mod training;

pub use self::data::{Dataset, Selection, parse_time, time_text};
pub use self::evaluation::{
    DemandErrors, DemandReport, FailureReport, Importance, Report, Trial, evaluate,
    write_predictions,
};
pub use self::training::{Recipe, train};
