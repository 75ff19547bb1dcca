//! The `spotwright.io/` annotations of a pod.

use spotwright_optimizer::{Bytes, Hardware};

use crate::error::{is_slip, quoted};
use crate::quantity::parse_bytes;

const DOMAIN: &str = "spotwright.io";
const NAMES: [&str; 7] = [
    "prefer",
    "score",
    "speed",
    "min-gpu-memory",
    "min-cpu-score",
    "max-interruption",
    "max-spot-share",
];

/// A mistyped key or value. The message names the annotation and the valid choices.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("annotation {}: {problem}", quoted(key))]
pub struct AnnotationError {
    /// The key as written.
    pub key: String,
    /// What is wrong, and what to write instead.
    pub problem: String,
}

/// Reads a pod's annotations and passes over those of other tools.
///
/// The hardware holds every annotation that is right, whatever is wrong with the rest.
pub fn parse_annotations(
    annotations: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> (Hardware, Vec<AnnotationError>) {
    let (mut hardware, mut errors) = (Hardware::default(), Vec::new());
    for (key, value) in annotations {
        let key = key.as_ref();
        if is_ours(key)
            && let Err(problem) = set(&mut hardware, key, value.as_ref().trim())
        {
            errors.push(AnnotationError { key: key.into(), problem });
        }
    }
    (hardware, errors)
}

/// Whether `key` is under our domain, or was plainly meant to be.
pub(crate) fn is_ours(key: &str) -> bool {
    key.split_once('/').is_some_and(|(domain, _)| {
        ["spotwright", DOMAIN].iter().any(|ours| domain.eq_ignore_ascii_case(ours))
            || is_slip(domain, DOMAIN)
    })
}

fn set(hardware: &mut Hardware, key: &str, value: &str) -> Result<(), String> {
    match key.strip_prefix(DOMAIN).and_then(|rest| rest.strip_prefix('/')) {
        Some("prefer") => hardware.prefer = Some(preference(value)?),
        Some("score") => hardware.score = Some(name(value, "a benchmark's name", "transcode")?),
        Some("speed") => hardware.speed = Some(value.parse().map_err(problem)?),
        Some("min-gpu-memory") => hardware.min_gpu_memory = Some(gpu_memory(value)?),
        Some("min-cpu-score") => hardware.min_cpu_score = Some(family(value)?),
        Some("max-interruption") => hardware.max_interruption = Some(share(value, "10%")?),
        Some("max-spot-share") => hardware.max_spot_share = Some(share(value, "60%")?),
        _ => {
            let choices = NAMES.map(|name| format!("{DOMAIN}/{name}")).join(", ");
            return Err(format!("there is no such annotation; choose from {choices}"));
        }
    }
    Ok(())
}

pub(crate) fn preference(value: &str) -> Result<spotwright_optimizer::Preference, String> {
    value.parse().map_err(problem)
}

fn problem(error: spotwright_optimizer::Error) -> String {
    match error {
        spotwright_optimizer::Error::Invalid { problem, .. } => problem,
        other => other.to_string(),
    }
}

fn name(value: &str, what: &str, example: &str) -> Result<String, String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if value.is_empty() || !value.chars().all(allowed) {
        return Err(format!("{} is not {what}; write one such as {example:?}", quoted(value)));
    }
    Ok(value.into())
}

fn family(value: &str) -> Result<String, String> {
    let family = name(value, "an instance family", "c6i")?.to_ascii_lowercase();
    if family.contains('.') || !family.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Err(format!(
            "{} is not an instance family; write one such as \"c6i\"",
            quoted(value)
        ));
    }
    Ok(family)
}

fn gpu_memory(value: &str) -> Result<Bytes, String> {
    let bytes = parse_bytes(value).map_err(|e| e.to_string())?;
    if bytes < Bytes::from_mib(1) {
        return Err(format!("{} is under a mebibyte; give a unit, as in \"24Gi\"", quoted(value)));
    }
    Ok(bytes)
}

/// The sign is required, since a bare `1` could be 1% or all. Only `0` is the same either way.
fn share(value: &str, example: &str) -> Result<f64, String> {
    let number = value.strip_suffix('%').or((value == "0").then_some(value));
    let percent = number.and_then(|n| n.trim().parse::<f64>().ok());
    percent.filter(|p| (0.0..=100.0).contains(p)).map(|p| p / 100.0).ok_or_else(|| {
        format!(
            "{} is not a percentage from 0% to 100%; write one such as {example:?}",
            quoted(value)
        )
    })
}
