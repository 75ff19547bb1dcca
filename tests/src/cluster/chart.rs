//! Our Helm chart, installed for real.

use std::path::PathBuf;

use super::ControlPlane;
use crate::{Run, repository};

/// The release `spotwright`: its CRD, its RBAC, and a way to act as its ServiceAccount.
pub struct Chart {
    /// A kubeconfig with the ServiceAccount's token.
    pub kubeconfig: PathBuf,
}

impl Chart {
    /// The values that give every agent its rights.
    pub const EVERY_AGENT: &str = "prometheus.url=http://unused,scaling.enabled=true,risk.enabled=true,risk.mode=act,\
    placement.resize=act,placement.extender=act,placement.scheduler.enabled=true,placement.scheduler.replicas=0";

    /// The release's namespace.
    pub const NAMESPACE: &str = "spotwright";

    /// The chart's folder.
    pub fn path() -> PathBuf {
        repository().join("deploy/helm/spotwright")
    }

    /// Installs or upgrades the release, with each of `values` passed to `--set`.
    ///
    /// Its Deployment has no replicas, because Karpenter would buy nodes for pods that cannot really run here.
    pub fn install(cluster: &ControlPlane, values: &[&str]) -> Self {
        let mut helm = cluster.helm();
        helm.words("upgrade --install --create-namespace spotwright").arg(Self::path());
        helm.arg("--set=replicas=0,image.repository=spotwright,market.live=false");
        helm.args(values.iter().map(|value| format!("--set={value}"))).succeeds();
        Self { kubeconfig: cluster.kubeconfig_of(Self::NAMESPACE, "spotwright") }
    }
}
