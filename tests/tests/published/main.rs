//! What the project publishes: the manual, the protocol, stored formats and the release.

mod commands;
mod figures;
mod formats;
mod links;
mod pages;
mod protocol;
mod reference;
mod release;
mod sources;
