//! A container's sizes before we changed them, kept in an annotation of its pod.

use serde::{Deserialize, Serialize};
use spotwright_core::cluster::{Resizable, Size};

/// The annotation.
pub const ORIGINAL: &str = "placement.spotwright.io/original";
const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Original {
    version: u32,
    pub container: String,
    /// `None` for a resource that we have not changed, which others may resize freely.
    pub cpu_millis: Option<Size>,
    pub memory_bytes: Option<Size>,
}

impl Original {
    /// The record of the `changed` resources, if there are any.
    pub fn of(pod: &Resizable, changed: [bool; 2]) -> Option<Self> {
        let [cpu_millis, memory_bytes] = [0, 1].map(|at| changed[at].then_some(pod.original[at]));
        let container = pod.container.clone();
        changed.contains(&true).then_some(Self {
            version: VERSION,
            container,
            cpu_millis,
            memory_bytes,
        })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str::<Self>(text).ok().filter(|s| s.version == VERSION).ok_or_else(|| {
            format!("{ORIGINAL} is not a record of version {VERSION}; remove it to keep the present size as the original")
        })
    }

    pub fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = include_str!("../../tests/fixtures/original-v1.json");

    #[test]
    fn reads_and_writes_version_1() {
        let cpu_millis = Some(Size { request: 500, limit: Some(1000) });
        let memory_bytes = Some(Size { request: 256 << 20, limit: None });
        let original = Original { version: 1, container: "web".into(), cpu_millis, memory_bytes };
        assert_eq!(original.to_text(), V1.trim());
        assert_eq!(Original::parse(V1), Ok(original));
    }

    #[test]
    fn refuses_a_later_version() {
        assert!(Original::parse(&V1.replace(":1,", ":2,")).unwrap_err().contains("version 1"));
    }
}
