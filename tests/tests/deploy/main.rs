//! What is in `deploy/`, and the simulated cloud that cluster tests stand on.

mod cloud;
mod container;
mod guide;
mod install;
mod manual;
mod monitoring;
mod rights;
mod values;
mod watches;
