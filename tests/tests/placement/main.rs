//! Placement: the extender and resizing on a real control plane, and the replay on real traces.

mod cluster;
mod environment;
mod replay;
