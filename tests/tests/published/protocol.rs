//! `buf` on the gRPC protocol.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use spotwright_tests::{repository, tool};

use crate::sources::files;

/// `buf breaking` against the image of each release. They are committed, so that no history is needed.
fn breaking(protocol: &Path) -> Vec<Output> {
    let released = files(&repository().join("tests/tests/published"), "binpb");
    assert!(!released.is_empty());
    let against = |image| {
        let mut buf = Command::new(tool("buf"));
        buf.arg("breaking").arg(protocol).arg("--against").arg(image).output().unwrap()
    };
    released.iter().map(against).collect()
}

#[test]
fn the_protocol_passes_its_linter() {
    for arguments in [&["lint"][..], &["format", "--diff", "--exit-code"]] {
        let output = Command::new(tool("buf"))
            .args(arguments)
            .arg(repository().join("proto"))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn the_protocol_breaks_no_release() {
    for output in breaking(&repository().join("proto")) {
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn a_renamed_field_would_be_caught() {
    let (root, copy) = (repository().join("proto"), tempfile::tempdir().unwrap());
    for path in files(&root, "proto").into_iter().chain([root.join("buf.yaml")]) {
        let target = copy.path().join(path.strip_prefix(&root).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        let text = fs::read_to_string(path).unwrap();
        fs::write(target, text.replace("double hourly_cost_usd =", "double cost =")).unwrap();
    }
    for output in breaking(copy.path()) {
        let complaint = String::from_utf8_lossy(&output.stdout);
        assert!(!output.status.success() && complaint.contains("hourly_cost_usd"), "{output:?}");
    }
}
