//! `buf` on the gRPC protocol.

use std::fs;
use std::path::Path;
use std::process::Command;

use spotwright_tests::{Finished, Run, repository, tool};

use crate::sources::files;

/// `buf breaking` against the image of each release. They are committed, so that no history is needed.
fn breaking(protocol: &Path) -> Vec<Finished> {
    let released = files(&repository().join("tests/tests/published"), "binpb");
    assert!(!released.is_empty());
    let against = |image| {
        let mut buf = Command::new(tool("buf"));
        buf.arg("breaking").arg(protocol).arg("--against").arg(image).run()
    };
    released.iter().map(against).collect()
}

#[test]
fn the_protocol_passes_its_linter() {
    for words in ["lint", "format --diff --exit-code"] {
        Command::new(tool("buf")).words(words).arg(repository().join("proto")).succeeds();
    }
}

#[test]
fn the_protocol_breaks_no_release() {
    for output in breaking(&repository().join("proto")) {
        assert!(output.succeeded(), "{output:?}");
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
        assert!(!output.succeeded() && output.stdout.contains("hourly_cost_usd"), "{output:?}");
    }
}
