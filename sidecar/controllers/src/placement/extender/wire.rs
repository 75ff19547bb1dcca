//! The JSON of kube-scheduler's extender API, whose fields have Go's own names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use spotwright_control::placement::Verdict;

/// The scheduler sends names if the extender is `nodeCacheCapable`, and whole nodes if not.
pub(super) struct Call<'a> {
    pub pod: Value,
    pub names: Vec<String>,
    nodes: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Args<'a> {
    #[serde(alias = "pod")]
    pod: Value,
    #[serde(borrow, alias = "nodes")]
    nodes: Option<NodeList<'a>>,
    #[serde(alias = "nodenames")]
    node_names: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
struct NodeList<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// All that is read of a whole node.
#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Filtered<'a> {
    nodes: Option<NodeList<'a>>,
    node_names: Option<Vec<&'a str>>,
    failed_nodes: BTreeMap<&'a str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct HostPriority<'a> {
    host: &'a str,
    score: u8,
}

impl<'a> Call<'a> {
    pub fn parse(body: &'a [u8]) -> serde_json::Result<Self> {
        let Args { pod, nodes, node_names } = serde_json::from_slice(body)?;
        if let Some(names) = node_names {
            return Ok(Self { pod, names, nodes: None });
        }
        let nodes = nodes.and_then(|list| list.items).unwrap_or_default();
        let name =
            |node: &&RawValue| serde_json::from_str(node.get()).map(|n: Named| n.metadata.name);
        let names = nodes.iter().map(name).collect::<Result<_, _>>()?;
        Ok(Self { pod, names, nodes: Some(nodes) })
    }

    /// `verdicts` has one for each name.
    pub fn filtered(&self, verdicts: &[Verdict]) -> Filtered<'_> {
        let names = self.names.iter().map(String::as_str);
        let failed = names
            .clone()
            .zip(verdicts)
            .filter_map(|(name, verdict)| Some((name, format!("Spotwright: {}", verdict.skip?))));
        let items = self.nodes.as_ref().map(|nodes| passing(nodes.iter().copied(), verdicts));
        Filtered {
            node_names: items.is_none().then(|| passing(names, verdicts)),
            nodes: items.map(|items| NodeList { items: Some(items) }),
            failed_nodes: failed.collect(),
        }
    }

    pub fn priorities(&self, verdicts: &[Verdict]) -> Vec<HostPriority<'_>> {
        let scored = self.names.iter().zip(verdicts);
        scored.map(|(host, verdict)| HostPriority { host, score: verdict.score }).collect()
    }
}

fn passing<T>(nodes: impl Iterator<Item = T>, verdicts: &[Verdict]) -> Vec<T> {
    nodes
        .zip(verdicts)
        .filter(|(_, verdict)| verdict.skip.is_none())
        .map(|(node, _)| node)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use spotwright_control::placement::{Objection, OsdTrouble};

    use super::*;

    #[test]
    fn answers_in_the_form_that_it_was_asked_in() {
        let slow = Verdict { skip: Some(Objection::Osd(OsdTrouble::Slow)), score: 0 };
        let verdicts = [slow, Verdict { skip: None, score: 10 }];
        let [a, b] = ["a", "b"].map(|name| json!({"metadata": {"name": name}, "spec": {"x": 1}}));
        for (call, nodes, names) in [
            (json!({"Pod": {}, "Nodes": null, "NodeNames": ["a", "b"]}), json!(null), json!(["b"])),
            (json!({"Pod": {}, "Nodes": {"items": [a, b]}}), json!({"items": [b]}), json!(null)),
        ] {
            let body = call.to_string();
            let call = Call::parse(body.as_bytes()).unwrap();
            let failed = json!({"a": "Spotwright: a Ceph OSD is slow"});
            let expected = json!({"Nodes": nodes, "NodeNames": names, "FailedNodes": failed});
            assert_eq!(json!(call.filtered(&verdicts)), expected);
            let scores = json!([{"Host": "a", "Score": 0}, {"Host": "b", "Score": 10}]);
            assert_eq!(json!(call.priorities(&verdicts)), scores);
        }
    }

    #[test]
    fn refuses_what_is_no_call() {
        for body in [
            "",
            "{}",
            r#"{"Pod": {}, "NodeNames": [1]}"#,
            r#"{"Pod": {}, "Nodes": {"items": [{}]}}"#,
        ] {
            assert!(Call::parse(body.as_bytes()).is_err(), "{body}");
        }
    }
}
