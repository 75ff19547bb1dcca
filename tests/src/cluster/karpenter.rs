//! Upstream Karpenter, buying from the simulated cloud in `tests/cluster`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spotwright_optimizer::Market;

use super::offers::offers;
use super::scrape::{await_more, get, sum};
use super::{Api, ControlPlane, Process, free_port, wait_until};
use crate::Run;

const RECONCILES: &str = "controller_runtime_reconcile_total";

/// How Karpenter and its cloud behave. The default is Karpenter's own, with nodes that boot in a second.
#[derive(Debug, Clone)]
pub struct KarpenterSettings {
    /// `BATCH_IDLE_DURATION`.
    pub batch_idle: Duration,
    /// `BATCH_MAX_DURATION`.
    pub batch_max: Duration,
    /// From launch until the node registers, in whole seconds.
    pub boot_delay: Duration,
    /// The feature gate `SpotToSpotConsolidation`.
    pub spot_to_spot: bool,
    /// Karpenter's AWS provider on a simulated EC2, in place of its kwok provider. A cluster cannot change over.
    pub on_ec2: bool,
}

impl Default for KarpenterSettings {
    fn default() -> Self {
        Self {
            batch_idle: Duration::from_secs(1),
            batch_max: Duration::from_secs(10),
            boot_delay: Duration::from_secs(1),
            spot_to_spot: false,
            on_ec2: false,
        }
    }
}

impl KarpenterSettings {
    /// A batch window so long that Karpenter waits for us with no hold, however busy the machine is.
    pub fn patient() -> Self {
        Self {
            batch_idle: Duration::from_secs(10),
            batch_max: Duration::from_secs(60),
            ..Self::default()
        }
    }

    /// With nodes that take this long to boot.
    pub fn booting_in(self, seconds: u64) -> Self {
        Self { boot_delay: Duration::from_secs(seconds), ..self }
    }
}

/// What goes wrong with a launch.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub enum Effect {
    /// Insufficient capacity: the offering is avoided for three minutes, and a claim with no other is deleted.
    #[default]
    NoCapacity,
    /// An error, which Karpenter retries.
    Fail,
    /// No answer for 20 seconds or until the fault is lifted, then an error.
    Hang,
    /// The instance launches, but its node never registers.
    NeverRegister,
}

/// Launches that go wrong. `None` matches any.
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fault {
    /// What happens to them.
    pub effect: Effect,
    /// Only this type.
    pub instance_type: Option<String>,
    /// Only the zone of this name.
    pub zone: Option<String>,
    /// Only `spot`, or only `on-demand`.
    pub capacity_type: Option<String>,
    /// Only claims with this label or annotation key.
    pub claims_with: Option<String>,
}

/// An instance that the cloud has sold.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// The NodeClaim's name.
    pub claim: String,
    /// The NodeClaim's labels.
    pub labels: BTreeMap<String, String>,
    /// Such as `c7i.large`.
    pub instance_type: String,
    /// The zone's name.
    pub zone: String,
    /// `spot` or `on-demand`.
    pub capacity_type: String,
    /// Dollars an hour.
    pub price: f64,
}

impl Launch {
    /// Whether Spotwright made its claim.
    pub fn is_ours(&self) -> bool {
        self.labels.contains_key("spotwright.io/policy")
    }

    pub fn node_pool(&self) -> &str {
        &self.labels["karpenter.sh/nodepool"]
    }
}

/// A running Karpenter, with its CRDs and the node class `default` installed. It makes no NodePool.
pub struct Karpenter {
    /// The process, for its log or to signal it.
    pub process: Process,
    cloud: PathBuf,
    metrics_port: u16,
    api: Api,
}

impl Karpenter {
    /// Starts Karpenter on a cloud that sells `market`, with no faults and no launches on record.
    ///
    /// To restart it, drop it and call this again: nodes that run stay, and count against their caps.
    pub fn start(cluster: &ControlPlane, market: &Market, settings: KarpenterSettings) -> Self {
        let cloud = cluster.directory().join("cloud");
        let provider = if settings.on_ec2 { "--provider=aws" } else { "--provider=kwok" };
        if cloud.exists() {
            fs::remove_dir_all(&cloud).expect("the old cloud is removed");
        } else {
            cluster.apply(&cluster.command("karpenter").args([provider, "crds"]).succeeds());
        }
        fs::create_dir(&cloud).expect("the folder is writable");
        replace(&cloud.join("offers.json"), &offers(market));

        let milliseconds = |duration: Duration| format!("{}ms", duration.as_millis());
        cluster.apply(&node_class(&settings).to_string());

        let (mut command, metrics_port) = (cluster.command("karpenter"), free_port());
        command
            .arg(provider)
            .env("BOOT_DELAY", milliseconds(settings.boot_delay))
            .env("CLOUD_DIRECTORY", &cloud)
            .env("FEATURE_GATES", format!("SpotToSpotConsolidation={}", settings.spot_to_spot))
            .env("METRICS_PORT", metrics_port.to_string())
            .env("BATCH_IDLE_DURATION", milliseconds(settings.batch_idle))
            .env("BATCH_MAX_DURATION", milliseconds(settings.batch_max));
        let mut process = Process::spawn(&mut command, &cluster.directory().join("karpenter.log"));
        let earlier = process.log().len();
        process.wait_until_ready(|process| {
            process.log()[earlier..].lines().any(|line| {
                line.contains("Starting workers") && line.contains("provisioner.trigger.pod")
            })
        });
        Self { process, cloud, metrics_port, api: cluster.api().clone() }
    }

    /// Installs the CRDs alone, for tests in which nothing should act on NodePools and NodeClaims.
    pub fn install_crds(cluster: &ControlPlane) {
        cluster.apply(&cluster.command("karpenter").arg("crds").succeeds());
    }

    /// Waits until it has closed the batch that is open, if any. With none, it comes round every second.
    pub fn await_closed_batch(&self) {
        await_more(self.metrics_port, RECONCILES, "controller=\"provisioner\"", 3.0);
    }

    /// Waits until it has looked for nodes to consolidate, from start to end, and has acted on what it found.
    pub fn await_consolidation(&self) {
        await_more(self.metrics_port, RECONCILES, "controller=\"disruption\"", 2.0);
    }

    /// How often its AWS provider has made this call to EC2.
    pub fn ec2_calls(&self, operation: &str) -> f64 {
        let (_, page) = get(self.metrics_port, "/metrics").expect("it replies");
        sum(&page, "cloud_requests_total", &[&format!("operation=\"{operation}\"")])
    }

    /// Changes prices, caps and the allocatable of future nodes.
    pub fn set_market(&self, market: &Market) {
        replace(&self.cloud.join("offers.json"), &offers(market));
    }

    /// Replaces the faults in force. The first that matches a launch applies.
    pub fn set_faults(&self, faults: &[Fault]) {
        replace(&self.cloud.join("faults.json"), &json!(faults).to_string());
    }

    /// Sends a spot interruption warning for a NodeClaim's instance.
    ///
    /// As on AWS, the claim and its node get a `SpotInterrupted` Event, Karpenter avoids the offering, and the claim is deleted.
    pub fn interrupt(&self, claim: &str) {
        // Pods can run a moment before the claim names their node, which would then get no Event.
        wait_until("the claim to name its node", || {
            self.api.get(Api::NODE_CLAIMS, claim)["status"]["nodeName"].is_string()
        });
        let warning = json!({"metadata": {"annotations": {"cloud.test/interrupt": "true"}}});
        self.api.patch(Api::NODE_CLAIMS, claim, warning);
    }

    /// The number of instances sold for our claims, and for Karpenter's.
    pub fn sold(&self) -> (usize, usize) {
        let launches = self.launches();
        let ours = launches.iter().filter(|launch| launch.is_ours()).count();
        (ours, launches.len() - ours)
    }

    /// Every instance sold since the start, ended ones included, in order.
    pub fn launches(&self) -> Vec<Launch> {
        let log = fs::read_to_string(self.cloud.join("launches.jsonl")).unwrap_or_default();
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).expect("a line is a launch")).collect()
    }
}

fn node_class(settings: &KarpenterSettings) -> Value {
    let (version, kind, spec) = if settings.on_ec2 {
        let found = json!([{"tags": {"karpenter.sh/discovery": "test"}}]);
        let spec = json!({"role": "nodes", "amiSelectorTerms": [{"alias": "al2023@latest"}],
            "subnetSelectorTerms": found, "securityGroupSelectorTerms": found});
        ("karpenter.k8s.aws/v1", "EC2NodeClass", spec)
    } else {
        let delay = format!("{}s", settings.boot_delay.as_secs());
        ("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", json!({"nodeRegistrationDelay": delay}))
    };
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": "default"}, "spec": spec})
}

/// Writes so that the cloud never reads half a file.
fn replace(path: &Path, text: &str) {
    let draft = path.with_extension("draft");
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, path))
        .expect("the folder is writable");
}
