//! A real Kubernetes control plane on loopback, with real Karpenter and simulated machines.
//!
//! `tests/tools cluster` installs the programs. Everything stops when its handle is dropped, or
//! when the test process dies. If a test fails, its folder of logs is kept and named.
//!
//! ```no_run
//! use spotwright_tests::cluster::{Chart, ControlPlane, Karpenter, KarpenterSettings};
//! # let (market, market_file) = (spotwright_optimizer::Market::default(), "offers.csv");
//!
//! let cluster = ControlPlane::start_with_nodes();
//! let karpenter = Karpenter::start(&cluster, &market, KarpenterSettings::default());
//! Chart::install(&cluster, &[]);
//! let replica = cluster.serve("spotwright-0", &["--market", market_file]);
//! ```
//!
//! Every call blocks, and can be made from plain and from async tests alike.

mod api;
mod chart;
mod control_plane;
mod credentials;
mod karpenter;
pub mod loads;
pub mod objects;
mod offers;
mod pod_log;
mod process;
mod prometheus;
mod ramp;
pub(crate) mod scrape;
mod steps;
mod wait;

pub use api::Api;
pub use chart::Chart;
pub use control_plane::ControlPlane;
pub use karpenter::{Effect, Fault, Karpenter, KarpenterSettings, Launch};
pub use pod_log::PodLog;
pub use process::{Process, free_port};
pub use prometheus::Prometheus;
pub use ramp::{Arrival, Ramp};
pub use wait::{PATIENCE, wait_for, wait_until};
