//! The reader, driven through its public API with small manifests.

mod annotations;
mod cluster;
mod elasticity;
mod formats;
mod launching;
mod node_pools;
mod policy;
mod quantities;
mod quotas;
mod refusals;
mod requests;
mod room;
mod rules;
mod volumes;
mod workloads;

use spotwright_k8s::Error;
use spotwright_k8s::manifests::{Options, Reader, Reading};
use spotwright_optimizer::Pod;

/// One container that requests one vCPU and a gibibyte.
const APP: &str = "containers: [{name: app, resources: {requests: {cpu: 1, memory: 1Gi}}}]";

fn try_read(options: Options, documents: &[impl AsRef<str>]) -> Result<Reading, Error> {
    let mut reader = Reader::new(options);
    let documents: Vec<_> = documents.iter().map(AsRef::as_ref).collect();
    reader.text("in.yaml", &documents.join("\n---\n"))?;
    reader.finish()
}

fn read(documents: &[impl AsRef<str>]) -> Reading {
    try_read(Options::default(), documents).unwrap()
}

fn refusal(text: &str) -> String {
    try_read(Options::default(), &[text]).unwrap_err().to_string()
}

/// An object in flow style. `name` may go on with more metadata, and `body` holds its other keys.
fn object(kind: &str, name: &str, body: &str) -> String {
    format!("{{kind: {kind}, metadata: {{name: {name}}}, {body}}}")
}

/// A controller whose pods have the label `app: web` and the spec `pod`.
fn controller(kind: &str, name: &str, counts: &str, pod: &str) -> String {
    let template = format!("template: {{metadata: {{labels: {{app: web}}}}, spec: {{{pod}}}}}");
    object(kind, name, &format!("spec: {{{template}, {counts}}}"))
}

/// The Deployment `web`, whose pods have [`APP`] and `rules`.
fn web(rules: &str) -> String {
    controller("Deployment", "web", "", &format!("{APP}, {rules}"))
}

/// A pod as a cluster holds it. `owner` is `Kind/name`.
fn live_pod(name: &str, owner: &str, labels: &str, spec: &str) -> String {
    let (kind, owner) = owner.split_once('/').unwrap();
    let metadata =
        format!("{name}, labels: {{{labels}}}, ownerReferences: [{{kind: {kind}, name: {owner}}}]");
    object("Pod", &metadata, &format!("spec: {{{APP}, {spec}}}, status: {{phase: Running}}"))
}

fn node(name: &str, labels: &str) -> String {
    let status = "status: {capacity: {cpu: 4, memory: 16Gi}, allocatable: {cpu: 3920m, memory: 15Gi, pods: 58}}";
    object("Node", &format!("{name}, labels: {{{labels}}}"), status)
}

fn only_pod(documents: &[impl AsRef<str>]) -> Pod {
    let mut workloads = read(documents).request.workloads;
    assert_eq!(workloads.len(), 1);
    workloads.remove(0).pod
}

fn counts(reading: &Reading) -> Vec<(&str, u32)> {
    reading.request.workloads.iter().map(|w| (w.id.as_str(), w.count)).collect()
}

#[track_caller]
fn assert_warns(reading: &Reading, words: &str) {
    assert!(
        reading.warnings.iter().any(|w| w.contains(words)),
        "no {words:?} in {:#?}",
        reading.warnings
    );
}
