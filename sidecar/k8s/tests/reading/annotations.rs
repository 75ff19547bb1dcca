use spotwright_k8s::manifests::Options;
use spotwright_k8s::objects::parse_annotations;
use spotwright_optimizer::Bytes;

use crate::{APP, assert_warns, object, only_pod, read, refusal, try_read};

fn annotated(annotations: &str) -> String {
    format!(
        "kind: Pod\nspec: {{{APP}}}\nmetadata:\n  name: web\n  annotations:\n    other.io/note: [1]\n    {annotations}"
    )
}

#[test]
fn reads_all_seven() {
    let all = [
        "prefer: network",
        "score: transcode",
        "speed: m6i=1, C7a=1.40",
        "min-gpu-memory: 24Gi",
        "min-cpu-score: C6i",
        "max-interruption: 10%",
        "max-spot-share: 60 %",
    ];
    let hardware =
        only_pod(&[annotated(&all.map(|a| format!("spotwright.io/{a}")).join("\n    "))]).hardware;
    assert_eq!(hardware.prefer.unwrap().to_string(), "cpu=1,network=1");
    assert_eq!(hardware.score.as_deref(), Some("transcode"));
    assert_eq!(hardware.speed.unwrap().to_string(), "c7a=1.4,m6i=1");
    assert_eq!(hardware.min_gpu_memory, Some(Bytes::from_gib(24)));
    assert_eq!(hardware.min_cpu_score.as_deref(), Some("c6i"));
    assert_eq!((hardware.max_interruption, hardware.max_spot_share), (Some(0.1), Some(0.6)));
}

#[test]
fn a_mistake_is_named_with_its_line_and_the_choices() {
    let cases = [
        ("spotwright.io/perfer: cpu", "choose from spotwright.io/prefer, spotwright.io/score,"),
        ("spotwrigth.io/prefer: cpu", "choose from spotwright.io/prefer,"),
        ("spotwright.io/prefer: netwrok", "choose from cpu, memory, memory-bandwidth,"),
        ("spotwright.io/max-spot-share: 0.6", "write one such as \"60%\""),
        ("spotwright.io/max-interruption: 120%", "from 0% to 100%"),
        ("spotwright.io/max-interruption: NaN%", "from 0% to 100%"),
        ("spotwright.io/min-gpu-memory: 24", "give a unit"),
        ("spotwright.io/min-cpu-score: c6i.large", "is not an instance family"),
        ("spotwright.io/score:", "is not a benchmark's name"),
    ];
    for (annotation, advice) in cases {
        let message = refusal(&annotated(annotation));
        assert!(
            message.starts_with("in.yaml:7: annotation") && message.contains(advice),
            "{message}"
        );
    }
}

#[test]
fn right_annotations_survive_a_wrong_one() {
    let (hardware, errors) =
        parse_annotations([("spotwright.io/prefer", "?"), ("spotwright.io/max-spot-share", "0")]);
    assert_eq!(hardware.max_spot_share, Some(0.0));
    assert_eq!(errors.iter().map(|e| e.key.as_str()).collect::<Vec<_>>(), ["spotwright.io/prefer"]);
}

#[test]
fn a_mistake_in_a_cluster_is_only_a_warning() {
    let mut options = Options::default();
    options.live = true;
    let reading = try_read(options, &[annotated("spotwright.io/prefer: x")]).unwrap();
    assert_eq!(reading.request.workloads.len(), 1);
    assert_warns(&reading, "default/Pod/web: annotation \"spotwright.io/prefer\"");
}

#[test]
fn one_on_the_deployment_itself_is_pointed_out() {
    let metadata = "web, annotations: {spotwright.io/prefer: disk}";
    let reading = read(&[object(
        "Deployment",
        metadata,
        &format!("spec: {{template: {{spec: {{{APP}}}}}}}"),
    )]);
    assert_eq!(reading.request.workloads[0].pod.hardware.prefer, None);
    assert_warns(&reading, "move it to spec.template.metadata.annotations");
}
