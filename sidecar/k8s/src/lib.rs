//! Internal to Spotwright: Kubernetes objects, from files or from a cluster, and the ways to change a cluster.
//!
//! [`objects`] converts typed objects into the core's. [`manifests`] decodes them from files. [`informers`] holds
//! one watch for each kind, and [`watches`] feeds those into the [`cache`]. Both ways end in a `ClusterSnapshot`.
//! Nothing here decides anything.

pub mod cache;
pub mod conditions;
mod connection;
pub mod crds;
mod error;
pub mod events;
pub mod informers;
pub mod inventory;
pub mod lease;
pub mod manifests;
pub mod node_claim;
pub mod objects;
pub mod quantity;
mod stored_text;
pub mod watches;
pub mod writer;

pub use self::connection::Connection;
pub use self::error::Error;
pub use self::stored_text::StoredText;
