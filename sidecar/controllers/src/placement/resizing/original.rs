//! A container's sizes before we changed them, kept in an annotation of its pod.

use serde::{Deserialize, Serialize};
use spotwright_control::placement::Size;

use crate::placement::annotations::ORIGINAL;

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Original {
    pub container: String,
    /// CPU, then memory. `None` for one that we have not changed, which others may resize freely.
    pub sizes: [Option<Size>; 2],
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    version: u32,
    container: String,
    cpu_millis: Option<StoredSize>,
    memory_bytes: Option<StoredSize>,
}

#[derive(Serialize, Deserialize)]
struct StoredSize {
    request: u64,
    limit: Option<u64>,
}

impl Original {
    pub fn parse(text: &str) -> Result<Self, String> {
        let stored = serde_json::from_str::<Stored>(text).ok().filter(|s| s.version == VERSION);
        let Stored { container, cpu_millis, memory_bytes, .. } = stored.ok_or_else(|| {
            format!("{ORIGINAL} is not a record of version {VERSION}; remove it to keep the present size as the original")
        })?;
        let size = |StoredSize { request, limit }| Size { request, limit };
        Ok(Self { container, sizes: [cpu_millis, memory_bytes].map(|stored| stored.map(size)) })
    }

    pub fn to_text(&self) -> String {
        let [cpu_millis, memory_bytes] = self
            .sizes
            .map(|size| size.map(|Size { request, limit }| StoredSize { request, limit }));
        let container = self.container.clone();
        let stored = Stored { version: VERSION, container, cpu_millis, memory_bytes };
        serde_json::json!(stored).to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = include_str!("../../../fixtures/original-v1.json");

    #[test]
    fn reads_and_writes_version_1() {
        let cpu = Size { request: 500, limit: Some(1000) };
        let sizes = [cpu, Size { request: 256 << 20, limit: None }].map(Some);
        let original = Original { container: "web".into(), sizes };
        assert_eq!(original.to_text(), V1.trim());
        assert_eq!(Original::parse(V1), Ok(original));
    }

    #[test]
    fn refuses_a_later_version() {
        assert!(Original::parse(&V1.replace(":1,", ":2,")).unwrap_err().contains("version 1"));
    }
}
