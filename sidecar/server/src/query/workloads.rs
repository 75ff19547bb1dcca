//! Pods that are described without manifests.

use std::collections::BTreeMap;

use spotwright_k8s::objects::parse_annotations;
use spotwright_optimizer::{
    Bytes, Elasticity, Millicores, NodeSelector, Operator, Requirement, Resources, Workload,
};
use spotwright_proto::v1;

use crate::failure::Failure;

pub fn read(
    given: Vec<v1::Workload>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Workload>, Failure> {
    let mut by_id = BTreeMap::new();
    for (index, given) in given.into_iter().enumerate() {
        let refuse = |problem: String| Failure::input(format!("workloads[{index}].{problem}"));
        let workload = workload(index, given).map_err(refuse)?;
        let (id, Bytes(memory)) = (workload.id.clone(), workload.pod.requests.memory);
        if (1..Bytes::from_mib(1).0).contains(&memory) {
            warnings.push(format!(
                "{id} requests {memory} bytes of memory; a unit such as Gi may be missing"
            ));
        }
        if workload.count == 0 {
            warnings.push(format!("{id} has no count, so no pod of it is planned"));
        }
        if let Some(Workload { id, .. }) = by_id.insert(id, workload) {
            return Err(refuse(format!("name: {id:?} is given twice")));
        }
    }
    Ok(by_id.into_values().filter(|workload| workload.count > 0).collect())
}

fn workload(index: usize, given: v1::Workload) -> Result<Workload, String> {
    let mut requests = Resources::new(
        Millicores(not_negative("cpu_millis", given.cpu_millis)?),
        Bytes(not_negative("memory_bytes", given.memory_bytes)?),
    );
    if given.gpus != 0 {
        let gpus = not_negative("gpus", given.gpus.into())?;
        requests.extended.insert(Resources::NVIDIA_GPU.into(), gpus);
    }
    let namespace = if given.namespace.is_empty() { "default".into() } else { given.namespace };
    let name = if given.name.is_empty() { index.to_string() } else { given.name };
    let count = not_negative("count", given.count.into())?;
    let mut workload = Workload::new(format!("{namespace}/Workload/{name}"), count, requests);
    workload.pod.namespace = namespace;
    workload.elastic = given.elastic.unwrap_or(true).then_some(Elasticity::Given);

    let (hardware, mistyped) = parse_annotations(&given.annotations);
    if let Some(error) = mistyped.first() {
        return Err(format!("annotations: {error}"));
    }
    workload.pod.hardware = hardware;
    if !given.node_selector.is_empty() {
        let equal = |(key, value): (String, String)| Requirement::new(key, Operator::In, [value]);
        let term = given.node_selector.into_iter().map(equal).collect();
        workload.pod.node_selectors.push(NodeSelector::new("nodeSelector", vec![term]));
    }
    Ok(workload)
}

fn not_negative<T: TryFrom<i64>>(field: &str, value: i64) -> Result<T, String> {
    value.try_into().map_err(|_| format!("{field}: {value} is negative; write a number from 0 up"))
}
