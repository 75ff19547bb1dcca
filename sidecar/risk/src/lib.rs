//! Internal to Spotwright: failure and demand models, and the agent that acts on them.
//!
//! Files become a [`Dataset`], [`train`] fits a [`Model`] on its earlier rows, and [`evaluate`] scores
//! one on the later. The [`agent`] applies a model to a cluster, and records rows for the next one.

pub mod agent;
mod boosting;
mod data;
mod evaluation;
mod model;
mod training;

pub use self::boosting::Settings;
pub use self::data::{Dataset, Resource, Selection, Source, parse_time, time_text};
pub use self::evaluation::{
    DemandErrors, DemandReport, FailureReport, Importance, Report, Trial, evaluate,
    write_predictions,
};
pub use self::model::{Model, Provenance, Target};
pub use self::training::{Recipe, train};
