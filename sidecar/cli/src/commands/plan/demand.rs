//! The flags that say what is to be planned, for every command that plans.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::value_parser;
use spotwright_k8s::manifests::{Text, gather};
use spotwright_k8s::quantity::{parse_bytes, parse_cpu};
use spotwright_optimizer::MAX_PODS;
use spotwright_proto::v1::{File, PlanRequest, Workload};
use spotwright_server::failure::Failure;
use spotwright_server::flags::duration;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Manifests in YAML or JSON: files, folders, or - for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Plan for this many identical pods in place of manifests
    #[arg(long, value_name = "N", requires_all = ["cpu", "memory"])]
    #[arg(value_parser = value_parser!(i32).range(0..=MAX_PODS.cast_signed()))]
    pods: Option<i32>,
    /// CPU request of each, such as 500m or 2
    #[arg(long, value_name = "QUANTITY", conflicts_with = "paths", value_parser = cpu)]
    cpu: Option<i64>,
    /// Memory request of each, such as 512Mi or 4Gi
    #[arg(long, value_name = "QUANTITY", conflicts_with = "paths", value_parser = memory)]
    memory: Option<i64>,
    /// GPUs of each
    #[arg(long, value_name = "N", conflicts_with = "paths")]
    #[arg(value_parser = value_parser!(i32).range(0..))]
    gpus: Option<i32>,
    /// Obey the NodePools in this file, as well as any among the manifests; repeatable
    #[arg(long, value_name = "FILE")]
    nodepool: Vec<PathBuf>,
    /// Settings, discounts and commitments, as a SpotPolicy
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// How long to search before taking the best plan so far [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

impl Args {
    /// Reads the files. `other` is a further input of the command, which may also be standard input.
    pub fn request(&self, other: Option<&Path>) -> Result<PlanRequest, Failure> {
        let inputs = self.paths.iter().chain(&self.nodepool).chain(&self.policy);
        let inputs = inputs.map(PathBuf::as_path).chain(other);
        if inputs.filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(Failure::input(
                "- is given twice, and standard input can be read only once",
            ));
        }
        let file = |Text { name, text }| File { name, text };
        let pods = self.pods.map(|count| Workload {
            name: "pods".into(),
            count,
            cpu_millis: self.cpu.unwrap_or(0),
            memory_bytes: self.memory.unwrap_or(0),
            gpus: self.gpus.unwrap_or(0),
            ..Default::default()
        });
        Ok(PlanRequest {
            files: gather(&self.paths)?.into_iter().map(file).collect(),
            workloads: pods.into_iter().collect(),
            node_pool_files: gather(&self.nodepool)?.into_iter().map(file).collect(),
            policy_file: self.policy.as_deref().map(Text::read).transpose()?.map(file),
            timeout_seconds: self.timeout.map(|time| time.as_secs_f64()),
            ..Default::default()
        })
    }
}

fn cpu(text: &str) -> Result<i64, String> {
    signed(parse_cpu(text).map_err(|error| error.to_string())?.0)
}

fn memory(text: &str) -> Result<i64, String> {
    signed(parse_bytes(text).map_err(|error| error.to_string())?.0)
}

fn signed(amount: u64) -> Result<i64, String> {
    amount.try_into().map_err(|_| "this is more than any machine has".into())
}
