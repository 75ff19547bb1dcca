use std::fs::File;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spotwright_k8s::manifests::{MAX_INPUT_BYTES, Options, gather};

use crate::{APP, controller, counts, object, read, refusal, try_read, web};

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  template:
    spec:
      tolerations:
      - {key: a, operator: Exists}
      containers:
      - name: app
        resources:
          requests:
            cpu: 2
";

#[test]
fn a_mistake_is_named_with_its_line() {
    let cases = [
        (
            "cpu: 2",
            "cpu: 2 cores",
            r#"in.yaml:15: cpu "2 cores" is not a quantity; write "2" or "2000m""#,
        ),
        ("cpu: 2", "cpu: -2", r#"in.yaml:15: cpu "-2" is negative"#),
        ("cpu: 2", "gpu: 2", r#"in.yaml:15: "gpu" is not a resource; choose from cpu, memory,"#),
        (
            "requests",
            "request",
            r#"in.yaml:14: "request" is not a field of resources; choose from requests,"#,
        ),
        ("resources", "resource", r#"in.yaml:13: "resource" is not a field; write resources"#),
        ("          requests", "        requests", "in.yaml:14: requests belongs under resources"),
        (
            "replicas: 3",
            "replicas: -3",
            r#"in.yaml:6: replicas "-3" is not a whole number from 0 to 10000000"#,
        ),
        ("replicas: 3", "replicas: 1e30", r#"in.yaml:6: replicas "1e30" is not a whole number"#),
        ("replicas: 3", "replicas: [3]", "in.yaml:6: replicas must be text, not a list"),
        ("replicas: 3", "replica: 3", r#"in.yaml:6: "replica" is not a field; write replicas"#),
        (
            "replicas: 3",
            "replicas: {{ .Values.n }}",
            "in.yaml:6: a key must be text, not a map or a list; render templates first",
        ),
        ("  replicas", "\treplicas", "in.yaml:6: not valid YAML or JSON"),
        (
            "Exists",
            "Exist",
            r#"in.yaml:10: operator "Exist" is not valid; choose from Equal, Exists"#,
        ),
        (
            "Deployment",
            "Deploymnet",
            r#"in.yaml:2: kind "Deploymnet" does not exist; write Deployment"#,
        ),
        ("Deployment", "Ｊｏｂ", r#"in.yaml:2: kind "Ｊｏｂ" may hold only ASCII"#),
        ("kind: Deployment", "", "in.yaml:1: this object has no `kind`"),
        ("name: web", "labels: {}", "in.yaml:3: this Deployment has no metadata.name"),
        (
            "name: web",
            r#"name: "\e[2J""#,
            r#"in.yaml:4: name "\u{1b}[2J" holds a control character"#,
        ),
        ("Deployment", "CronJob", "in.yaml:5: default/CronJob/web has no pod template"),
        (
            "    spec:",
            "    metadata: {annotations: [a]}\n    spec:",
            "in.yaml:8: annotations must be a map",
        ),
        (
            "      containers:\n      - name: app",
            "      hostNetwork: true\n      containers:\n      - ports: [{containerPort: http}]",
            "in.yaml:13: on the host's network each containerPort must be a number",
        ),
        ("      containers", "      volumes", "in.yaml:8: the pod has no containers"),
    ];
    for (right, wrong, start) in cases {
        let message = refusal(&WEB.replace(right, wrong));
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_wrong_value_gets_the_line_of_its_own_entry() {
    let pool = "\
kind: NodePool
metadata: {name: p}
spec:
  template:
    spec:
      Requirements:
      - {key: cpu, operator: Gt, values: ['2']}
      - {key: cpu, operator: Lt, values: ['8']}
";
    for (right, wrong, start) in [
        ("'8'", "eight", "in.yaml:8: cpu: the operator Lt takes one whole number"),
        ("operator: Lt, ", "", "in.yaml:8: operator is missing"),
        ("Requirements", "requirement", r#"in.yaml:6: "requirement" is not a field; write"#),
    ] {
        let message = refusal(&pool.replace(right, wrong));
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_placeholder_that_no_plan_depends_on_refuses_nothing() {
    let more = r#"- name: app
        image: {repository: web}
        args: --verbose
        env: [{name: MOTD, value: "two\nlines"}]
        ports: [{containerPort: "${PORT}"}]
        livenessProbe: {periodSeconds: soon}"#;
    let text = WEB.replace("- name: app", more);
    let text = text.replace("name: web", "name: web\n  creationTimestamp: <redacted>");
    assert_eq!(read(&[text]), read(&[WEB]));
}

#[test]
fn lines_go_on_counting_through_documents_and_json_streams() {
    assert!(
        refusal(&format!("{WEB}---\n{}", WEB.replace("cpu: 2", "cpu: x")))
            .starts_with("in.yaml:31: ")
    );
    assert!(
        refusal("{\"kind\":\n\"Service\"}\n\n{\n\"kind\": \"Pdo\"}").starts_with("in.yaml:5: ")
    );
}

#[test]
fn input_without_any_object_is_an_error() {
    for text in ["", " \n", "# nothing\n---\n---\n", "{}", "[]"] {
        assert!(refusal(text).starts_with("in.yaml: the input is empty"), "{text:?}");
    }
    assert!(refusal("hello").starts_with("in.yaml:1: this is no Kubernetes object"));
    assert!(refusal("k\0i\0n\0d\0").contains("this is not text"));
    let folder = tempfile::tempdir().unwrap();
    assert!(gather([folder.path()]).unwrap_err().to_string().contains("the folder holds no .yaml"));
    assert!(
        gather([folder.path().join("absent.yaml")])
            .unwrap_err()
            .to_string()
            .contains("absent.yaml: cannot be read")
    );
}

#[test]
fn nesting_is_limited_even_through_aliases() {
    assert!(refusal(&"[".repeat(100_000)).contains("limit of 128 levels"));
    assert!(refusal(&"- ".repeat(100_000)).contains("limit of 128 levels"));
    let chain: String = (1..200).map(|i| format!("k{i}: &a{i} [*a{}]\n", i - 1)).collect();
    assert!(refusal(&format!("k0: &a0 x\n{chain}")).contains("limit of 128 levels"));
    assert!(refusal("a: &a [*a]").contains("an alias refers to itself"));
}

#[test]
fn aliases_may_not_expand_without_bound() {
    let levels: String = (1..12)
        .map(|i| format!("k{i}: &a{i} [{}]\n", format!("*a{}, ", i - 1).repeat(9)))
        .collect();
    assert!(
        refusal(&format!("k0: &a0 x\n{levels}"))
            .contains("aliases expand to over the limit of 16 MiB")
    );
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("huge.yaml");
    File::create(&path).unwrap().set_len(MAX_INPUT_BYTES as u64 + 1).unwrap();
    assert!(gather([path]).unwrap_err().to_string().contains("over the limit of 256 MiB"));
}

#[test]
fn pods_are_limited_over_all_workloads() {
    let many = |name, kind| controller(kind, name, "replicas: 6000000", APP);
    assert_eq!(counts(&read(&[many("a", "StatefulSet")])), [("default/StatefulSet/a", 6_000_000)]);
    let message = refusal(&[many("a", "Deployment"), many("b", "Deployment")].join("\n---\n"));
    assert!(message.contains("12000000 pods, over the limit of 10000000"), "{message}");
}

#[test]
fn a_requirements_values_must_suit_its_operator() {
    let pool = |requirement| {
        refusal(&object(
            "NodePool",
            "p",
            &format!("spec: {{template: {{spec: {{requirements: [{requirement}]}}}}}}"),
        ))
    };
    assert!(
        pool("{key: a, operator: In}").ends_with("a: the operator In takes at least one value")
    );
    assert!(
        pool("{key: a, operator: Gt, values: [two]}")
            .ends_with("takes one whole number as its values")
    );
    assert!(
        refusal(&web("topologySpreadConstraints: [{topologyKey: z, maxSkew: 0}]"))
            .contains("maxSkew \"0\" is not a whole number from 1")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_input_is_read_or_refused_in_one_printable_line(at in 0..WEB.len(), cut in 0usize..12, noise in r#"[-\[\]{}:,&*!|>'"\\#?<\n\t 0-9a-c.é\x1b]{0,8}"#) {
        let text = format!("{}{noise}{}", &WEB[..at], WEB.get(at + cut..).unwrap_or(""));
        if let Err(error) = try_read(Options::default(), &[text]) {
            let message = error.to_string();
            prop_assert!(message.starts_with("in.yaml") && !message.contains(char::is_control), "{}", message);
        }
    }
}

#[test]
fn two_objects_run_together_are_refused_rather_than_one_lost() {
    let message = refusal(&format!("{WEB}{WEB}"));
    assert!(message.contains("kind appears twice") && message.contains("---"), "{message}");
}
