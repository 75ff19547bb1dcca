//! A pod's `placement.spotwright.io/` and `risk.spotwright.io/` annotations.

use k8s_openapi::api::core::v1;
use kube::ResourceExt;
use spotwright_control::risk::{ACTIONS_ANNOTATION as ACTIONS, Thresholds};
use spotwright_core::cluster::{AgentOptions, Bounds, Resource};
use spotwright_files::wording::quoted;

use super::resizable::read_resizable;
use crate::quantity::{parse_bytes, parse_cpu};

const PLACEMENT: &str = "placement.spotwright.io/";
const RISK: &str = "risk.spotwright.io/";

pub(super) fn read(pod: &v1::Pod) -> AgentOptions {
    let (mut placement, mut mistakes) = (Placement::default(), Vec::new());
    for (key, value) in pod.annotations() {
        let set = key.strip_prefix(PLACEMENT).map(|name| placement.set(name, value.trim()));
        mistakes.extend(set.and_then(Result::err).map(|problem| format!("{key}: {problem}")));
    }
    // A mistake in one bound must not read as a wish to undo the resize.
    let resizable = if mistakes.is_empty() { read_resizable(pod, &placement) } else { Ok(None) };
    let resizable = resizable.map_err(|mistake| mistakes.push(mistake)).unwrap_or_default();
    let actions = risk_actions(pod);
    AgentOptions {
        io_heavy: placement.io_heavy,
        resizable: resizable.map(Box::new),
        placement_mistakes: mistakes,
        risk_mistake: actions.as_ref().err().cloned(),
        risk_actions: actions.unwrap_or_default(),
    }
}

fn risk_actions(pod: &v1::Pod) -> Result<Vec<&'static str>, String> {
    let annotations = pod.annotations();
    if let Some(key) = annotations.keys().find(|key| key.starts_with(RISK) && *key != ACTIONS) {
        return Err(format!("there is no annotation {}; write {ACTIONS}", quoted(key)));
    }
    let words = annotations.get(ACTIONS).into_iter().flat_map(|list| list.split([',', ' ', '\n']));
    let action = |word: &str| {
        let known =
            Thresholds::ACTIONS.iter().map(|a| a.as_str()).find(|a| a.eq_ignore_ascii_case(word));
        known.ok_or_else(|| {
            format!("{ACTIONS} has {}; choose from replicate, migrate and throttle", quoted(word))
        })
    };
    words.filter(|word| !word.is_empty()).map(action).collect()
}

#[derive(Default)]
pub(super) struct Placement<'a> {
    io_heavy: Option<bool>,
    /// In the order of [`Resource::ALL`].
    pub bounds: [Option<Bounds>; 2],
    pub container: Option<&'a str>,
    pub original: Option<&'a str>,
}

impl<'a> Placement<'a> {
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

/// In the resource's own unit.
pub(super) fn quantity(resource: Resource, text: &str) -> Result<u64, String> {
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

    /// Of a running pod that requests CPU and memory.
    fn annotated(key: &str, value: &str) -> AgentOptions {
        let container = json!({"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}});
        let pod = json!({
            "metadata": {"annotations": {key: value, "other": "x"}},
            "spec": {"containers": [container]},
            "status": {"phase": "Running"},
        });
        read(&serde_json::from_value(pod).unwrap())
    }

    #[test]
    fn reads_bounds_with_or_without_spaces() {
        for text in ["0.1..2", " 100m .. 2000m "] {
            let bounds =
                annotated(&format!("{PLACEMENT}resize-cpu"), text).resizable.unwrap().bounds;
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
            let read = annotated(&format!("{PLACEMENT}{name}"), value);
            assert_eq!(read.resizable, None);
            let mistake = &read.placement_mistakes[0];
            assert!(mistake.contains(name) && mistake.contains(advice), "{mistake}");
        }
    }

    #[test]
    fn a_mistyped_risk_annotation_is_named_and_allows_nothing() {
        assert_eq!(annotated(ACTIONS, "Migrate, throttle").risk_actions, ["migrate", "throttle"]);
        let read = annotated(ACTIONS, "migrate,trottle");
        assert!(read.risk_actions.is_empty() && read.risk_mistake.unwrap().contains("\"trottle\""));
        assert!(annotated("risk.spotwright.io/action", "migrate").risk_mistake.is_some());
    }
}
