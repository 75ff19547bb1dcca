//! The steps of the release workflow that need no GitHub, and the example workflow's install from their output.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;
use spotwright_tests::{repository, spotwright, tool};

const RELEASE: &str = ".github/workflows/release.yaml";
const EXAMPLE: &str = "deploy/examples/github-workflow.yaml";
const VERSION: &str = env!("CARGO_PKG_VERSION");

fn step(workflow: &str, name: &str, folder: &Path, variables: &[(&str, &str)]) -> Output {
    let text = fs::read_to_string(repository().join(workflow)).unwrap();
    let workflow: Value = serde_saphyr::from_str(&text).unwrap();
    let jobs = workflow["jobs"].as_object().unwrap().values();
    let mut steps = jobs.flat_map(|job| job["steps"].as_array().unwrap());
    let script = steps.find(|step| step["name"] == name).unwrap()["run"].as_str().unwrap();
    let path =
        format!("{}:{}", tool("helm").parent().unwrap().display(), env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-eo", "pipefail", "-c", script]).current_dir(folder);
    bash.env_clear().env("PATH", path).env("HOME", folder).envs(variables.iter().copied());
    bash.output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn only_the_tag_of_the_version_is_released() {
    let outputs = tempfile::NamedTempFile::new().unwrap();
    let run = |tag: &str| {
        let variables = [
            ("GITHUB_REF_NAME", tag),
            ("GITHUB_REPOSITORY", "Owner/Name"),
            ("GITHUB_OUTPUT", outputs.path().to_str().unwrap()),
        ];
        step(RELEASE, "Match the tag to the version", &repository(), &variables)
    };
    assert!(!run("v0.0.0").status.success());
    printed(run(&format!("v{VERSION}")));
    let expected = format!("version={VERSION}\nimage=ghcr.io/owner/name\n");
    assert_eq!(fs::read_to_string(outputs.path()).unwrap(), expected);
}

#[test]
fn a_packed_release_names_its_image_and_installs_unless_it_is_damaged() {
    let checkout = tempfile::tempdir().unwrap();
    let root = checkout.path();
    let mut copy = Command::new("cp");
    copy.args(["-r", "deploy", "benchmarks-data", "LICENSE"]).arg(root).current_dir(repository());
    printed(copy.output().unwrap());
    // A debug binary would take seconds to compress, so a script that runs it stands in.
    let binary = PathBuf::from(spotwright().get_program()).canonicalize().unwrap();
    fs::write(root.join("spotwright"), format!("#!/bin/sh\nexec '{}' \"$@\"\n", binary.display()))
        .unwrap();
    printed(Command::new("chmod").arg("+x").arg(root.join("spotwright")).output().unwrap());

    let arch = env::consts::ARCH;
    printed(step(RELEASE, "Try the binary and pack it", root, &[("ARCH", arch)]));
    printed(step(
        RELEASE,
        "Pack the chart and sum the files",
        root,
        &[("IMAGE", "registry.example/name")],
    ));
    let mut helm = Command::new(tool("helm"));
    helm.arg("template").arg(root.join(format!("dist/spotwright-{VERSION}.tgz")));
    let rendered = printed(helm.args(["--set", "market.region=eu-west-1"]).output().unwrap());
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
    printed(install(runner.path()));
    let on_path = PathBuf::from(fs::read_to_string(runner.path().join("path")).unwrap().trim());
    let version = Command::new(on_path.join("spotwright")).arg("--version").output().unwrap();
    assert_eq!(printed(version).trim(), format!("spotwright {VERSION}"));

    fs::write(root.join(format!("dist/spotwright-linux-{arch}.tar.gz")), "damaged").unwrap();
    let refused = install(tempfile::tempdir().unwrap().path());
    assert!(
        !refused.status.success() && String::from_utf8_lossy(&refused.stdout).contains("FAILED")
    );
}
