//! `forecast` and `replay scaling`, run as a user runs them.

mod accuracy;
mod files;
mod prometheus;
mod replay;
mod traces;
