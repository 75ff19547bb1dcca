//! Reading manifests and clusters, checked on real files, a real API server and a real kube-scheduler.

mod plan_cluster;
mod production;
mod scheduler;
mod totals;
