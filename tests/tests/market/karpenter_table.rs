//! Our allocatable and labels against the table that Karpenter generates for its own docs.

use std::collections::BTreeMap;

use spotwright_benchmarks_data::instance_type;
use spotwright_optimizer::{InstanceType, NodeClass};
use spotwright_tests::{csv_rows, fixture};

use crate::Row;

const TABLE: &str = "aws/karpenter_instance_types.csv.gz";

fn quantity(text: &str) -> u64 {
    let units = [("m", 1), ("Mi", 1 << 20), ("Gi", 1 << 30)];
    let (number, unit) = units
        .iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))
        .unwrap_or((text, 1));
    number.parse::<u64>().unwrap() * unit
}

fn allocatable(ours: &InstanceType, resource: &str) -> Option<u64> {
    let allocatable = ours.allocatable(&NodeClass::default());
    match resource {
        "cpu" => Some(allocatable.cpu.0),
        "memory" => Some(allocatable.memory.0),
        "ephemeral-storage" => Some(allocatable.ephemeral_storage.0),
        "pods" => allocatable.pods.map(u64::from),
        _ => allocatable.extended.get(resource).copied(),
    }
}

/// The types that differ, by column, among the columns that start with `prefix`.
fn differences(
    prefix: &str,
    agrees: impl Fn(&InstanceType, &str, &str) -> bool,
) -> BTreeMap<String, Vec<String>> {
    let rows = csv_rows::<Row>(&fixture(TABLE));
    assert!(rows.len() > 1300);
    let mut different = BTreeMap::<String, Vec<String>>::new();
    for row in rows {
        let ours = instance_type(&row["instance_type"]).unwrap();
        for (column, theirs) in row.iter().filter(|(column, _)| column.starts_with(prefix)) {
            if !agrees(&ours, column, theirs) {
                different.entry(column.clone()).or_default().push(ours.name.clone());
            }
        }
    }
    different
}

#[test]
fn allocatable_equals_karpenters_for_every_type_and_resource() {
    let agrees = |ours: &InstanceType, column: &str, theirs: &str| {
        let resource = column.trim_start_matches("allocatable:");
        let whole_cores = resource == "cpu" && !theirs.ends_with('m');
        allocatable(ours, resource)
            == (!theirs.is_empty()).then(|| quantity(theirs) * if whole_cores { 1000 } else { 1 })
    };
    let mut different = differences("allocatable:", agrees);
    // Karpenter's docs are a month older than the limits in its code, which give these types branch interfaces.
    let newly_trunked = different.remove("allocatable:vpc.amazonaws.com/pod-eni").unwrap();
    let table = csv_rows::<Row>(&fixture(TABLE));
    let mut rows = table.iter().filter(|row| newly_trunked.contains(&row["instance_type"]));
    assert!(rows.all(|row| row["allocatable:vpc.amazonaws.com/pod-eni"].is_empty()));
    assert_eq!(newly_trunked.len(), 56);
    assert_eq!(different, BTreeMap::new());
}

#[test]
fn labels_equal_karpenters() {
    let agrees = |ours: &InstanceType, label: &str, theirs: &str| match label {
        "kubernetes.io/arch" => ours.arch == theirs,
        "kubernetes.io/os" => theirs == "linux",
        // Karpenter reads this from EC2, whose figure for these families is not the one in Karpenter's docs.
        "karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz"
            if ["c9g", "c9gd", "i7i", "i7ie", "m9g", "m9gd"].contains(&ours.family.as_str()) =>
        {
            true
        }
        _ => ours.labels.get(label).map_or("", String::as_str) == theirs,
    };
    let different = differences("k", agrees);
    assert_eq!(different, BTreeMap::new());
}
