//! The same pods, saved in the ways that people and tools save them.

use std::fs;

use serde_json::{Value, json};
use spotwright_k8s::manifests::{Options, Reader, Reading, Text, gather};
use spotwright_optimizer::Millicores;

use crate::{assert_warns, counts, read, web};

const CLEAN: &str = "\
# Café
apiVersion: v1
kind: Pod
metadata:
  name: a
spec:
  containers:
  - resources:
      requests:
        cpu: 0.5
";

fn pod(name: &str) -> Value {
    let metadata =
        json!({"name": name, "annotations": {"note": "\u{7f}\u{85}\u{9f}\u{1b}\u{fffe}😀\t"}});
    json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [{"resources": {"requests": {"cpu": 0.5}}}]}})
}

fn decoded(bytes: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), bytes).unwrap();
    Text::read(file.path()).unwrap().text
}

fn from_bytes(bytes: &[u8]) -> Reading {
    let mut reader = Reader::new(Options::default());
    reader.text("in", &decoded(bytes)).unwrap();
    reader.finish().unwrap()
}

#[test]
fn a_byte_order_mark_is_no_part_of_the_text() {
    let marked = "\u{feff}{}";
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([decoded(marked.as_bytes()), decoded(&utf16)], ["{}", "{}"]);
}

#[test]
fn encodings_line_ends_and_letter_case_change_nothing() {
    let clean = from_bytes(CLEAN.as_bytes());
    assert_eq!(clean.request.workloads[0].pod.requests.cpu, Millicores(500));
    let marked = format!("\u{feff}{CLEAN}");
    let variants: [Vec<u8>; 11] = [
        CLEAN.replace(':', "\u{a0}:").replace('\n', "\u{a0}\u{a0}# note\n").into(),
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        CLEAN.chars().map(|c| c as u8).collect(),
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace(' ', "\u{a0}").into(),
        format!("---\n---\n# Source: chart/empty.yaml\n---\n{CLEAN}...\n---\n{{}}\n").into(),
        format!("# first file\n---\n{marked}").into(),
        CLEAN.replace("Pod", "pod").replace("cpu", "CPU").replace("requests", "Requests").into(),
    ];
    for variant in variants {
        assert_eq!(from_bytes(&variant), clean, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn every_form_of_list_gives_its_items() {
    let (a, b) = (pod("a"), pod("b"));
    let kindless = |pod: &Value| json!({"metadata": pod["metadata"], "spec": pod["spec"]});
    let lists = [
        json!({"items": [a, b], "kind": "List"}),
        json!({"kind": "PodList", "items": [kindless(&a), kindless(&b)]}),
        json!({"items": [kindless(&a), kindless(&b)], "kind": "PodList"}),
        json!({"kind": "List", "items": [{"kind": "PodList", "items": [kindless(&a)]}, b]}),
        json!([a, b]),
    ];
    let expected = [("default/Pod/a", 1), ("default/Pod/b", 1)];
    for list in &lists {
        let mut reader = Reader::new(Options::default());
        reader.object("list", list).unwrap();
        assert_eq!(counts(&reader.finish().unwrap()), expected);
    }
    let streams = [
        format!("{a}\n{b}\n"),
        format!("{}\n---\n{}", json!({"items": [kindless(&a)], "kind": "ServiceList"}), lists[2]),
        format!("{a:#}{b:#}"),
        format!("{a}\n---\n{b}"),
        format!("{:#}", lists[0]).replace("  ", "\t"),
        lists[0].to_string().replace('😀', r"\ud83d\ude00"),
    ];
    for text in lists.iter().map(Value::to_string).chain(streams) {
        assert_eq!(counts(&read(&[&text])), expected, "{text}");
    }
}

#[test]
fn own_keys_win_over_merged_ones() {
    let text = "
kind: Pod
metadata: {name: a}
spec:
  containers:
  - resources: {requests: &small {cpu: 1, memory: 1}, limits: &large {cpu: 8, memory: 8}}
  - resources: {requests: {memory: 100, <<: [*small, *large]}}
";
    let requests = &read(&[text]).request.workloads[0].pod.requests;
    assert_eq!((requests.cpu.0, requests.memory.0), (2000, 101));
}

#[test]
fn valid_objects_without_pods_are_an_empty_request() {
    for text in [
        "{kind: Service, metadata: {name: s}}",
        "{kind: List, items: []}",
        "{kind: PodList, items: null}",
        "[{kind: ConfigMap}]",
    ] {
        assert_eq!(read(&[text]), Reading::default());
    }
}

#[test]
fn a_folder_gives_its_manifests_at_any_depth() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("a.YML", web("")),
        ("deep/er/b.json", pod("b").to_string()),
        ("values.yaml", "replicas: 3".into()),
        ("README.md", "{".into()),
        (".git/x.yaml", "{".into()),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut direct = Reader::new(Options::default());
    direct.path(folder.path()).unwrap();
    let direct = direct.finish().unwrap();
    assert_eq!(counts(&direct), [("default/Deployment/web", 1), ("default/Pod/b", 1)]);
    assert_warns(&direct, "values.yaml:1: skipped, since there is no `kind`");

    let mut remote = Reader::new(Options::default());
    for text in gather([folder.path()]).unwrap() {
        remote.text(&text.name, &text.text).unwrap();
    }
    assert_eq!(remote.finish().unwrap(), direct);
}

#[test]
fn a_no_break_space_within_a_value_is_kept() {
    let pod = crate::only_pod(&[web("tolerations:\u{a0}[{key: a, value: \"b:\u{a0}c\u{a0}d\"}]")]);
    assert_eq!(pod.tolerations[0].value.as_deref(), Some("b:\u{a0}c\u{a0}d"));
}
