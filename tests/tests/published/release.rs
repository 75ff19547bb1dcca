//! The steps of the release workflow that need no GitHub, and the example workflow's install from their output.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use spotwright_tests::{Json, Run, bash, read_text, repository, spotwright_binary, tool};

const RELEASE: &str = ".github/workflows/release.yaml";
const EXAMPLE: &str = "deploy/examples/github-workflow.yaml";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn step(workflow: &str, name: &str, folder: &Path, variables: &[(&str, &str)]) -> Command {
    let text = read_text(workflow);
    let workflow: Value = serde_saphyr::from_str(&text).unwrap();
    let jobs = workflow["jobs"].as_object().unwrap().values();
    let mut steps = jobs.flat_map(|job| job["steps"].items());
    let script = steps.find(|step| step["name"] == name).unwrap()["run"].text();
    let mut step = bash(script, folder, None);
    step.envs(variables.iter().copied());
    step
}

#[test]
fn only_the_tag_of_the_version_is_released() {
    let outputs = tempfile::NamedTempFile::new().unwrap();
    let release = |tag: &str| {
        let variables = [
            ("GITHUB_REF_NAME", tag),
            ("GITHUB_REPOSITORY", "Owner/Name"),
            ("GITHUB_OUTPUT", outputs.path().to_str().unwrap()),
        ];
        step(RELEASE, "Match the tag to the version", &repository(), &variables)
    };
    assert!(!release("v0.0.0").run().succeeded());
    release(&format!("v{VERSION}")).succeeds();
    let expected = format!("version={VERSION}\nimage=ghcr.io/owner/name\n");
    assert_eq!(fs::read_to_string(outputs.path()).unwrap(), expected);
}

fn assert_every_crate_is_listed(dist: &Path) {
    const LIST: &str = "spotwright-crates.spdx.json";
    assert!(read_text(dist.join("SHA256SUMS")).contains(LIST));
    let list: Value = serde_json::from_str(&read_text(dist.join(LIST))).unwrap();
    let entry = |own: &Value| format!("name = {}\nversion = {}\n", own["name"], own["versionInfo"]);
    let listed: Vec<_> = list["packages"].items().iter().map(entry).collect();
    let lock = read_text("Cargo.lock");
    let locked: Vec<_> = lock.split("[[package]]\n").skip(1).collect();
    assert!(locked.len() > 100);
    for package in locked {
        assert!(listed.iter().any(|own| package.starts_with(own)), "not listed: {package}");
    }
}

#[test]
fn a_packed_release_names_its_image_and_installs_unless_it_is_damaged() {
    let checkout = tempfile::tempdir().unwrap();
    let root = checkout.path();
    let mut copy = Command::new("cp");
    copy.args(["-r", "deploy", "benchmarks-data", "LICENSE", "Cargo.lock"])
        .arg(root)
        .current_dir(repository());
    copy.succeeds();
    // A debug binary would take seconds to compress, so a script that runs it stands in.
    let binary = spotwright_binary();
    fs::write(root.join("spotwright"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", binary.display()))
        .unwrap();
    Command::new("chmod").arg("+x").arg(root.join("spotwright")).succeeds();

    let arch = env::consts::ARCH;
    step(RELEASE, "Try the binary and pack it", root, &[("ARCH", arch)]).succeeds();
    step(RELEASE, "List the crates", root, &[("VERSION", VERSION)]).succeeds();
    let image = ("IMAGE", "registry.example/name");
    step(RELEASE, "Pack the chart and sum the files", root, &[image]).succeeds();
    assert_every_crate_is_listed(&root.join("dist"));
    let mut helm = Command::new(tool("helm"));
    helm.arg("template").arg(root.join(format!("dist/spotwright-{VERSION}.tgz")));
    let rendered = helm.words("--set market.region=eu-west-1").succeeds();
    assert!(rendered.contains(&format!("registry.example/name:{VERSION}")));

    let install = |runner: &Path| {
        let variables = [
            ("SPOTWRIGHT_RELEASE", &*format!("file://{}/dist", root.display())),
            ("RUNNER_TEMP", runner.to_str().unwrap()),
            ("GITHUB_PATH", &*format!("{}/path", runner.display())),
        ];
        step(EXAMPLE, "Install Spotwright", runner, &variables)
    };
    let runner = tempfile::tempdir().unwrap();
    install(runner.path()).succeeds();
    let on_path = PathBuf::from(fs::read_to_string(runner.path().join("path")).unwrap().trim());
    let version = Command::new(on_path.join("spotwright")).arg("--version").succeeds();
    assert_eq!(version.trim(), format!("spotwright {VERSION}"));

    fs::write(root.join(format!("dist/spotwright-linux-{arch}.tar.gz")), "damaged").unwrap();
    let refused = install(tempfile::tempdir().unwrap().path()).run();
    assert!(!refused.succeeded() && refused.stdout.contains("FAILED"));
}
