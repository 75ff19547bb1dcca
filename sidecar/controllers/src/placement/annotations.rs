//! A pod's `placement.spotwright.io/` annotations.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use spotwright_control::placement::{Bounds, Resource};
use spotwright_k8s::quantity::{parse_bytes, parse_cpu};

const PREFIX: &str = "placement.spotwright.io/";
/// Written by us.
pub(crate) const ORIGINAL: &str = "placement.spotwright.io/original";

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Annotations<'a> {
    pub io_heavy: Option<bool>,
    /// In the order of [`Resource::ALL`].
    pub bounds: [Option<Bounds>; 2],
    pub container: Option<&'a str>,
    pub original: Option<&'a str>,
    pub mistakes: Vec<String>,
}

impl<'a> Annotations<'a> {
    pub fn read(pod: &'a v1::Pod) -> Self {
        let mut this = Self::default();
        for (key, value) in pod.annotations() {
            if let Some(name) = key.strip_prefix(PREFIX)
                && let Err(problem) = this.set(name, value.trim())
            {
                this.mistakes.push(format!("{key}: {problem}"));
            }
        }
        this
    }

    fn set(&mut self, name: &str, value: &'a str) -> Result<(), String> {
        match name {
            "io-heavy" => {
                let flag = value.to_ascii_lowercase().parse();
                self.io_heavy = Some(flag.map_err(|_| r#"write "true" or "false""#)?);
            }
            "resize-cpu" => self.bounds[0] = Some(bounds(Resource::Cpu, value)?),
            "resize-memory" => self.bounds[1] = Some(bounds(Resource::Memory, value)?),
            "resize-container" => self.container = Some(value),
            "original" => self.original = Some(value),
            _ => {
                let choices = "io-heavy, resize-cpu, resize-memory and resize-container";
                return Err(format!("there is no such annotation; the choices are {choices}"));
            }
        }
        Ok(())
    }
}

pub(crate) type Quantities = Option<BTreeMap<String, Quantity>>;

pub(crate) fn amount(list: &Quantities, resource: Resource) -> Result<Option<u64>, String> {
    let text = list.as_ref().and_then(|list| list.get(resource.name()));
    text.map(|text| quantity(resource, &text.0)).transpose()
}

/// In the resource's own unit.
fn quantity(resource: Resource, text: &str) -> Result<u64, String> {
    match resource {
        Resource::Cpu => parse_cpu(text).map(|cpu| cpu.0),
        Resource::Memory => parse_bytes(text).map(|memory| memory.0),
    }
    .map_err(|error| error.to_string())
}

fn bounds(resource: Resource, text: &str) -> Result<Bounds, String> {
    let example = if resource == Resource::Cpu { "100m..2" } else { "128Mi..1Gi" };
    let advice = || format!("write the least and then the most, such as \"{example}\"");
    let (least, most) =
        text.split_once("..").filter(|_| !text.contains("...")).ok_or_else(advice)?;
    let (least, most) = (quantity(resource, least)?, quantity(resource, most)?);
    // Catches `128m..1Gi` and `128..1024`, which are bytes.
    if least < resource.grain() {
        return Err(format!("the least is too small; {}", advice()));
    }
    (least <= most).then_some(Bounds { least, most }).ok_or_else(advice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(name: &str, value: &str) -> v1::Pod {
        let annotations = json!({format!("{PREFIX}{name}"): value, "other": "x"});
        serde_json::from_value(json!({"metadata": {"annotations": annotations}})).unwrap()
    }

    #[test]
    fn reads_bounds_with_or_without_spaces() {
        for text in ["0.1..2", " 100m .. 2000m "] {
            let bounds = Annotations::read(&pod("resize-cpu", text)).bounds;
            assert_eq!(bounds, [Some(Bounds { least: 100, most: 2000 }), None]);
        }
    }

    #[test]
    fn names_each_mistake_and_the_right_form() {
        for (name, value, advice) in [
            ("resize-cpu", "2", "100m..2"),
            ("resize-cpu", "2..1", "least and then the most"),
            ("resize-cpu", "0..1", "too small"),
            ("resize-cpu", "100m...2", "100m..2"),
            ("resize-cpu", "1..2 cores", "is not a quantity"),
            ("resize-memory", "128m..1Gi", "128Mi..1Gi"),
            ("io-heavy", "yes", "\"true\""),
            ("resize-mem", "1Gi..2Gi", "resize-memory"),
        ] {
            let pod = pod(name, value);
            let read = Annotations::read(&pod);
            assert_eq!(read.bounds, [None, None]);
            assert!(
                read.mistakes[0].contains(name) && read.mistakes[0].contains(advice),
                "{read:?}"
            );
        }
    }
}
