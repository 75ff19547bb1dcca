//! Trains and scores models of failure and demand.
//!
//! Files become a [`Dataset`], [`train`] fits a model on its earlier rows, and [`evaluate`] scores one on the later.

mod boosting;
mod data;
mod evaluation;
mod training;

pub use self::data::{Dataset, Selection, parse_time, time_text};
pub use self::evaluation::{
    DemandReport, Evaluation, FailureReport, Importance, Report, TestOptions, evaluate,
    write_predictions,
};
pub use self::training::{TrainOptions, train};
