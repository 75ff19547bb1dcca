//! Internal to Spotwright: Kubernetes objects, from files or from a cluster, and the ways to change a cluster.
//!
//! [`manifests`] turns files into a request. [`informers`] holds one watch for each kind, and [`watches`] feeds
//! those into the [`cache`], whose snapshot the decisions read. Nothing here decides anything.

pub mod cache;
pub mod conditions;
mod connection;
pub mod crds;
pub mod events;
pub mod informers;
pub mod inventory;
pub mod lease;
pub mod manifests;
pub mod node_claim;
pub mod objects;
mod stored_text;
pub mod watches;
pub mod writer;

pub use self::connection::Connection;
pub use self::stored_text::StoredText;
