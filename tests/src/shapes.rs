//! Real pod shapes: large workloads drawn from production traces, and published manifests.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_optimizer::{Bytes, Millicores, Request, Resources, Workload};

use crate::cluster::objects;
use crate::{csv_rows, fixture, shared_data};

/// Borg states requests as fractions of its largest machine, whose size Google does not publish.
/// This is an assumption: millicores and MiB.
const BORG_MACHINE: (f64, f64) = (64_000.0, 256.0 * 1024.0);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trace {
    /// Google's 2019 cluster sample.
    Borg,
    /// Alibaba's 2023 GPU cluster. A pod that shares a GPU takes a whole one.
    Alibaba,
    /// The same pods without their GPUs, so that every instance type competes for them.
    AlibabaWithoutGpus,
}

/// A pod's requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    cpu_milli: u64,
    memory_mib: u64,
    num_gpu: u64,
}

#[derive(Deserialize)]
struct BorgEvent {
    cpu_request: Option<f64>,
    mem_request: Option<f64>,
}

/// How often a trace has each shape.
pub struct Shapes(BTreeMap<Shape, u32>);

impl Trace {
    pub const ALL: [Self; 3] = [Self::Borg, Self::Alibaba, Self::AlibabaWithoutGpus];

    pub fn name(self) -> &'static str {
        match self {
            Self::Borg => "borg",
            Self::Alibaba => "alibaba",
            Self::AlibabaWithoutGpus => "alibaba-cpu",
        }
    }

    /// Borg's needs `../shared/data`.
    pub fn read(self) -> Shapes {
        let mut seen = BTreeMap::new();
        let mut count = |shape, pods| *seen.entry(shape).or_default() += pods;
        if self == Self::Borg {
            let path = shared_data("traces/borg2019_sample_cells1-6.csv.gz");
            for event in csv_rows::<BorgEvent>(&path) {
                let scaled =
                    |share: Option<f64>, of: f64| (share.unwrap_or(0.0) * of).ceil() as u64;
                let cpu_milli = scaled(event.cpu_request, BORG_MACHINE.0);
                let memory_mib = scaled(event.mem_request, BORG_MACHINE.1);
                if cpu_milli > 0 && memory_mib > 0 {
                    count(Shape { cpu_milli, memory_mib, num_gpu: 0 }, 1);
                }
            }
        } else {
            for row in csv_rows(&fixture("traces/openb_pod_shapes.csv")) {
                let (cpu_milli, memory_mib, gpus, pods) = row;
                let num_gpu = if self == Self::Alibaba { gpus } else { 0 };
                count(Shape { cpu_milli, memory_mib, num_gpu }, pods);
            }
        }
        Shapes(seen)
    }
}

impl Shapes {
    /// Every pod of the trace.
    pub fn whole(&self) -> Vec<Workload> {
        workloads(self.0.iter().map(|(shape, count)| (*shape, *count)))
    }

    /// `pods` pods in `shapes` shapes, or in all that the trace has if those are fewer.
    ///
    /// Shapes are drawn as often as the trace has them, and so are the pods after each shape's first.
    pub fn draw(&self, shapes: usize, pods: u32, seed: u64) -> Vec<Workload> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pick = |from: &[(Shape, u32)]| {
            let mut ticket = rng.u32(..from.iter().map(|(_, n)| n).sum::<u32>());
            let wins =
                |(_, n): &(Shape, u32)| ticket.checked_sub(*n).map(|rest| ticket = rest).is_none();
            from.iter().position(wins).unwrap()
        };
        let mut left: Vec<_> = self.0.iter().map(|(shape, n)| (*shape, *n)).collect();
        let shapes = shapes.min(left.len()).min(pods as usize);
        let chosen: Vec<_> = (0..shapes).map(|_| left.remove(pick(&left))).collect();
        let mut counts = vec![1; shapes];
        for _ in shapes..pods as usize {
            counts[pick(&chosen)] += 1;
        }
        workloads(chosen.iter().map(|(shape, _)| *shape).zip(counts))
    }
}

fn workloads(shapes: impl Iterator<Item = (Shape, u32)>) -> Vec<Workload> {
    let workload = |(i, (shape, count)): (usize, (Shape, u32))| {
        let mut requests =
            Resources::new(Millicores(shape.cpu_milli), Bytes::from_mib(shape.memory_mib));
        if shape.num_gpu > 0 {
            requests.extended.insert(Resources::NVIDIA_GPU.into(), shape.num_gpu);
        }
        Workload::new(format!("default/Deployment/shape-{i:03}"), count, requests)
    };
    shapes.enumerate().map(workload).collect()
}

/// A List of Deployments with the workloads' counts and requests, as JSON.
pub fn manifests(workloads: &[Workload]) -> String {
    let deployment = |workload: &Workload| {
        let (name, asked) = (workload.id.rsplit('/').next().unwrap(), &workload.pod.requests);
        let (cpu, memory) = (format!("{}m", asked.cpu.0), asked.memory.0.to_string());
        let mut deployment = objects::deployment(name, workload.count, &cpu, &memory);
        deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] =
            json!(asked.extended);
        deployment
    };
    let items: Vec<_> = workloads.iter().map(deployment).collect();
    format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

/// The published manifests in `tests/data`, in order.
pub fn manifest_files() -> Vec<PathBuf> {
    let files = fs::read_dir(fixture("manifests")).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|e| e == "yaml" || e == "json"));
    paths.sort();
    paths
}

/// The real manifests that have pods to plan.
pub fn real_manifests() -> Vec<(String, Request)> {
    let read = |path: &PathBuf| {
        let mut reader = Reader::new(Options::default());
        reader.path(path).unwrap();
        (path.file_name().unwrap().to_string_lossy().into_owned(), reader.finish().unwrap().request)
    };
    let has_pods = |request: &Request| request.workloads.iter().any(|w| w.count > 0);
    manifest_files().iter().map(read).filter(|(_, request)| has_pods(request)).collect()
}

/// The seeds of `SPOTWRIGHT_SEEDS=FROM..TO`, if it is set.
pub fn chosen_seeds() -> Option<std::ops::Range<u64>> {
    let range = std::env::var("SPOTWRIGHT_SEEDS").ok()?;
    let (from, to) = range.split_once("..").expect("write FROM..TO");
    Some(from.parse().unwrap()..to.parse().unwrap())
}
