//! `spotwright risk`, and the risk agent.

mod actions;
mod borg;
mod commands;
mod run;
mod stage;
mod xgboost;
