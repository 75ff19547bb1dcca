//! The commands that the manual shows.
//!
//! Those that need only this machine are run, among stand-ins for the reader's files. Those that need a
//! cluster, AWS or another server are not, and only their flags are checked.

use std::collections::HashSet;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::{fs, thread};

use regex_lite::Regex;
use spotwright_tests::{Run, Server, bash, repository, spotwright_binary};
use tempfile::TempDir;

use crate::pages::{Page, assert_none, pages};
use crate::reference::cli::HELP;

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
/// How the stages of a line that is run may begin.
const OFFLINE: &[&str] = &[
    "spotwright audit --example",
    "spotwright plan ",
    "spotwright compare ",
    "spotwright market show",
    "spotwright market import ",
    "spotwright forecast ",
    "spotwright replay ",
    "spotwright risk ",
    "spotwright experiment report ",
    "helm template ",
    "grpcurl ",
    "jq ",
];
/// Makes the files that pages take the reader to have.
const READERS_FILES: &str = r#"
mkdir -p base chart/templates
for folder in k8s manifests base/k8s; do cp -r deploy/examples/shop "$folder"; done
cp k8s/* chart/templates/
echo '{apiVersion: v2, name: shop, version: 1.0.0}' > chart/Chart.yaml
cp k8s/storefront.yaml app.yaml
cp sidecar/server/assets/example-cluster.yaml cluster.json
printf '%s\n' timestamp,requests 2026-01-01T{00..23}:00:00Z,100 > requests.csv
cp deploy/examples/policy.yaml policy.yaml
cp sidecar/lab/fixtures/experiment-v1.json burst.json
echo '{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {template: {spec: {
  requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}}}' > nodepool.yaml
printf '%s\n' instance_type,cpu m6i.xlarge,11900 c7g.xlarge,17300 > scores.csv
printf '%s\n' InstanceType,AZ,SpotPrice,OndemandPrice {c6i,m6i,r6i}.{,2}xlarge,use1-az{1,2,4},0.1,0.3 > offers.csv
spotwright market import offers.csv --output market.json
"#;

fn is_offline(line: &str) -> bool {
    let local = line.replace(&format!("http://{DEFAULT_ADDRESS}"), "");
    let unquoted = Regex::new("'[^']*'").unwrap().replace_all(line, "");
    let is_allowed = |stage: &str| {
        OFFLINE.iter().any(|start| stage.trim().starts_with(start))
            && (!stage.contains("grpcurl") || stage.contains(DEFAULT_ADDRESS))
    };
    unquoted.split(['|', ';', '&']).all(is_allowed)
        && !["://", "--cluster", "$("].iter().any(|outside| local.contains(outside))
}

/// A folder like a checkout, with `../shared` beside it.
struct Checkout(TempDir);

impl Checkout {
    fn new() -> Self {
        let checkout = Self(TempDir::new().unwrap());
        fs::create_dir(checkout.folder()).unwrap();
        symlink(repository().join("../shared"), checkout.0.path().join("shared")).unwrap();
        for folder in ["deploy", "sidecar"] {
            symlink(repository().join(folder), checkout.folder().join(folder)).unwrap();
        }
        checkout.run(READERS_FILES).unwrap();
        checkout
    }

    fn folder(&self) -> PathBuf {
        self.0.path().join("checkout")
    }

    fn run(&self, script: &str) -> Result<(), String> {
        let finished = bash(script, &self.folder(), spotwright_binary().parent()).run();
        if finished.succeeded() { Ok(()) } else { Err(finished.stderr) }
    }
}

/// Which of a page's commands to run.
#[derive(Clone, Copy, PartialEq)]
enum Input {
    OwnFiles,
    SharedData,
}

/// The outcome of each line of `page` that reads `input` and can run here.
fn run(page: &Page, address: &str, input: Input) -> Vec<Result<(), String>> {
    let lines = page.shell_lines().into_iter();
    let lines = lines.map(|line| line.replace("cargo run --release --", "spotwright"));
    // A debug build takes many seconds over a real trace, so of a page's runs of one command on them, the first stands for all.
    let mut on_real_data = HashSet::new();
    let mut is_due = |line: &str| match line.split_once("../shared") {
        Some((command, _)) => input == Input::SharedData && on_real_data.insert(command.to_owned()),
        None => input == Input::OwnFiles,
    };
    let lines: Vec<_> = lines.filter(|line| is_offline(line) && is_due(line)).collect();
    let Some(checkout) = lines.first().map(|_| Checkout::new()) else { return Vec::new() };
    let run = |line: &String| {
        let outcome = checkout.run(&line.replace(DEFAULT_ADDRESS, address));
        outcome.map_err(|error| format!("{}: {line}\n{error}", page.name()))
    };
    lines.iter().map(run).collect()
}

/// The flags in `code` that its `spotwright` command does not have.
fn unknown_flags(code: &str) -> Vec<String> {
    let call = Regex::new(r"(?:^|\| |=\S* |&& )spotwright ([a-z][^|>&;)]*)").unwrap();
    let mut unknown = Vec::new();
    for call in call.captures_iter(code) {
        let words: Vec<String> = call[1].split([' ', '=']).map(Into::into).collect();
        let (command, help) = HELP.iter().rfind(|(command, _)| words.starts_with(command)).unwrap();
        let known: Vec<_> = help.split(|c: char| c != '-' && !c.is_alphanumeric()).collect();
        let flags =
            words.iter().filter(|word| word.starts_with("--") && !known.contains(&word.as_str()));
        unknown
            .extend(words.first().filter(|_| command.is_empty()).into_iter().chain(flags).cloned());
    }
    unknown
}

#[test]
fn the_offline_commands_run() {
    assert_commands_run(Input::OwnFiles, 15);
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_commands_on_published_traces_run() {
    assert_commands_run(Input::SharedData, 5);
}

fn assert_commands_run(input: Input, at_least: usize) {
    let (server, pages) = (Server::start(&[]), pages());
    let address = &server.address();
    let outcomes: Vec<_> = thread::scope(|scope| {
        let runs: Vec<_> =
            pages.iter().map(|page| scope.spawn(move || run(page, address, input))).collect();
        runs.into_iter().flat_map(|run| run.join().unwrap()).collect()
    });
    assert!(outcomes.len() >= at_least, "only {} commands were found", outcomes.len());
    assert_none(outcomes.into_iter().filter_map(Result::err));
}

#[test]
fn every_command_shown_has_its_flags() {
    assert_none(pages().iter().flat_map(|page| {
        let unknown = page.code().into_iter().flat_map(|code| unknown_flags(&code));
        unknown.map(|word| format!("{}: spotwright has no {word}", page.name()))
    }));
}

#[test]
fn a_broken_command_or_a_wrong_flag_is_found() {
    let text =
        "```sh\nspotwright plan gone/\nspotwright plan --cluster\nkubectl get pods\n```".into();
    let outcomes = run(&Page { path: "page.md".into(), text }, "", Input::OwnFiles);
    assert!(matches!(&outcomes[..], [Err(error)] if error.contains("gone")), "{outcomes:?}");
    assert_eq!(unknown_flags("x | spotwright market show --type a --pods=1"), ["--pods"]);
    assert_eq!(unknown_flags("spotwright plna k8s"), ["plna"]);
}
