//! A request message, parsed and checked.

use std::time::Duration;

use spotwright_k8s::inventory::Inventory;
use spotwright_k8s::manifests::{Dump, Options, PlanSettings, Reader, Reading};
use spotwright_optimizer::{Request, RunningNode};
use spotwright_proto::v1::{ContainerUsage, File, PlanRequest};

use super::baseline::Baseline;
use super::overrides::{self, ExplicitSettings};
use super::{settings, workloads};
use crate::failure::Failure;

/// How long a search takes at most when nobody says.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2);
/// Above the day-to-day wobble of spot prices, and below a change worth acting on.
const DEFAULT_MIN_CHANGE_PERCENT: f64 = 5.0;
/// Each takes a solve of its own.
const MAX_WHY_NOT: usize = 20;
/// No cloud has more.
const MAX_REGIONS: usize = 100;

/// Everything that an answer depends on, apart from the market.
#[derive(Default)]
pub struct Question {
    pub request: Request,
    pub region: Option<String>,
    pub rank_regions: Vec<String>,
    /// For each search.
    pub timeout: Duration,
    /// The relative change that makes a watch send a new plan.
    pub min_change: f64,
    pub warnings: Vec<String>,
    pub(super) why_not: Vec<String>,
    pub(super) explain: bool,
    pub(super) baseline: Option<Baseline>,
    pub(super) karpenter: bool,
    /// The inputs that may hold NodePools.
    pub(super) node_pool_files: Vec<File>,
    /// With `--cluster`, the nodes that the plan would replace.
    pub(super) current_nodes: Option<Vec<RunningNode>>,
    pub(super) explicit: ExplicitSettings,
    /// For an audit, the cluster as it runs and what its containers have used.
    pub dump: Option<Dump>,
    pub(super) usage: Vec<ContainerUsage>,
}

impl Question {
    /// Reads `message`, with the demand of `cluster` if there is one.
    pub fn parse(message: PlanRequest, cluster: Option<Inventory>) -> Result<Self, Failure> {
        Self::read(message, cluster, Options::default())
    }

    /// Reads `message` for an audit: of `cluster` if there is one, or else of the dump in its files.
    pub fn parse_audit(message: PlanRequest, cluster: Option<Inventory>) -> Result<Self, Failure> {
        if !message.workloads.is_empty() {
            return Err(Failure::input("an audit reads a cluster's dump, not workloads"));
        }
        Self::read(message, cluster, Options::for_audit())
    }

    fn read(
        mut message: PlanRequest,
        cluster: Option<Inventory>,
        mut options: Options,
    ) -> Result<Self, Failure> {
        let from_file = message.policy_file.as_ref();
        let from_file = from_file.map(|file| PlanSettings::from_text(name(file), &file.text));
        let from_file = from_file.transpose()?.unwrap_or_default();
        let from_flags = settings::parse(message.settings.take().unwrap_or_default())?;
        let mut policy = settings::policy(&from_file, &from_flags)?;

        let timeout = match message.timeout_seconds {
            Some(seconds) => timeout(seconds)?,
            None => from_file.timeout().map_err(Failure::input)?.unwrap_or(DEFAULT_TIMEOUT),
        };
        let min_change = message.min_change_percent.unwrap_or(DEFAULT_MIN_CHANGE_PERCENT);
        if !(min_change.is_finite() && min_change >= 0.0) {
            return Err(Failure::input("min_change_percent: write a number from 0 up, such as 5"));
        }
        at_most("why-not", message.why_not.len(), MAX_WHY_NOT)?;
        at_most("region", message.rank_regions.len(), MAX_REGIONS)?;
        if !message.region.is_empty() && !message.rank_regions.is_empty() {
            return Err(Failure::input("give region or rank_regions, not both"));
        }
        let region = Some(message.region).filter(|region| !region.is_empty());

        let mut files = message.files;
        if !message.manifests.is_empty() {
            files.push(File { name: "manifests".into(), text: message.manifests });
        }
        options.replicas = from_flags.replicas.or(from_file.replicas).unwrap_or_default();
        let (whole_cluster, described) = (cluster.is_some(), !message.workloads.is_empty());
        let Inventory { mut reader, warnings } = match (cluster, described, files.is_empty()) {
            (Some(cluster), ..) => cluster,
            (None, false, true) => {
                return Err(Failure::input("the input is empty; give manifests or workloads"));
            }
            (None, true, false) => {
                return Err(Failure::input("give manifests or workloads, not both"));
            }
            (None, ..) => Inventory { reader: read(&files, &options)?, warnings: Vec::new() },
        };
        let has_pools = !message.node_pool_files.is_empty();
        if has_pools {
            // Their pods are left out, being often a pool's example workload.
            reader.adopt_node_pools(read(&message.node_pool_files, &options)?)?;
        }
        let mut input =
            if described && !has_pools { Reading::default() } else { reader.finish()? };
        input.warnings.extend(warnings);
        if described && !whole_cluster {
            input.request.workloads = workloads::read(message.workloads, &mut input.warnings)?;
        }
        policy.overlays = std::mem::take(&mut input.request.policy.overlays);
        input.request.policy = policy;
        let disk = from_flags.disk().map_err(Failure::input)?;
        if let Some(disk) = disk.or(from_file.disk().map_err(Failure::input)?) {
            input.warnings.extend(overrides::set_disk(&mut input.request, disk));
        }
        files.extend(message.node_pool_files);
        files.retain(|file| message.karpenter && file.text.contains("NodePool"));

        Ok(Self {
            request: input.request,
            explicit: ExplicitSettings::new(&from_file, &from_flags),
            region: region.or(from_file.region.filter(|_| message.rank_regions.is_empty())),
            rank_regions: message.rank_regions,
            timeout,
            min_change: min_change / 100.0,
            warnings: input.warnings,
            why_not: message.why_not,
            explain: message.explain,
            baseline: message.baseline.map(Baseline::new).transpose()?,
            karpenter: message.karpenter,
            node_pool_files: files,
            current_nodes: whole_cluster.then_some(input.replaced),
            dump: input.dump,
            usage: message.usage,
        })
    }

    /// A question about a plan that was already made for `request`.
    pub fn about(request: Request, explain: bool, why_not: Vec<String>) -> Result<Self, Failure> {
        at_most("why-not", why_not.len(), MAX_WHY_NOT)?;
        Ok(Self { request, timeout: DEFAULT_TIMEOUT, why_not, explain, ..Self::default() })
    }
}

fn name(file: &File) -> &str {
    if file.name.is_empty() { "(unnamed file)" } else { &file.name }
}

fn read(files: &[File], options: &Options) -> Result<Reader, Failure> {
    let mut reader = Reader::new(options.clone());
    for file in files {
        reader.text(name(file), &file.text)?;
    }
    Ok(reader)
}

fn timeout(seconds: f64) -> Result<Duration, Failure> {
    Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero()).ok_or_else(|| {
        Failure::input(format!("timeout: {seconds:?} seconds is no time to search; 2 is usual"))
    })
}

fn at_most(field: &str, count: usize, limit: usize) -> Result<(), Failure> {
    if count > limit {
        return Err(Failure::input(format!("{field}: {count} are given; the limit is {limit}")));
    }
    Ok(())
}
