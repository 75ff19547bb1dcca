//! `spotwright risk`, and the risk agent.

mod actions;
mod borg;
mod commands;
mod environment;
mod xgboost;
