//! A real kube-scheduler judges plans.
//!
//! The planned nodes become Node objects, and each pod is made from its manifest's own spec, not
//! from what the reader made of it. An extender lets a pod onto its planned node only. It runs after
//! the scheduler's own filters, so it changes no topology domain, as pinning by affinity would.

mod extender;
mod judge;
mod layout;
mod random;

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use spotwright_k8s::manifests::{Options, Reader};
use spotwright_optimizer::{Market, Plan, Request, label};
use spotwright_tests::cluster::objects::{deployment, with_pod_spec};
use spotwright_tests::shapes::{chosen_seeds, manifest_files};
use spotwright_tests::{fixture, read_text};

use self::judge::Scheduler;
use self::layout::Layout;

fn plan(
    market: &Market,
    objects: &[Value],
    adjust: impl FnOnce(&mut Request),
) -> Result<Plan, String> {
    let mut reader = Reader::new(Options::default());
    reader.text("case.json", &json!(objects).to_string()).unwrap();
    let mut request = reader.finish().unwrap().request;
    adjust(&mut request);
    // Any plan that is returned must be valid, so the search may be cut short.
    let deadline = Instant::now() + Duration::from_millis(500);
    spotwright_optimizer::plan(market, &request, &|| Instant::now() > deadline)
        .map_err(|e| e.to_string())
}

#[test]
fn accepts_the_plan_for_every_published_manifest() {
    let folder = fixture("manifests");
    let market = spotwright_benchmarks_data::market();
    let mut cases: Vec<_> = manifest_files().into_iter().map(|file| vec![file]).collect();
    // Files that have no pods of their own matter only beside one that has.
    let together = [
        [
            "online-boutique.yaml",
            "aws-node-daemonset.yaml",
            "fluent-bit-daemonset.yaml",
            "karpenter-spot.yaml",
        ],
        [
            "mysql-statefulset-spread.yaml",
            "istio-native-sidecar.yaml",
            "kube-prometheus-workloads.yaml",
            "karpenter-min-values.yaml",
        ],
        [
            "online-boutique.yaml",
            "kueue-cronjob.yaml",
            "live-nodes.json",
            "live-pods-kube-system.json",
        ],
    ];
    cases.extend(together.map(|names| names.map(|name| folder.join(name)).to_vec()));

    let (scheduler, mut pods) = (Scheduler::start(), 0);
    for case in &cases {
        let objects: Vec<_> = case.iter().flat_map(|file| objects_in(&read_text(file))).collect();
        let plan = plan(&market, &objects, |_| ()).unwrap();
        assert_eq!(plan.unplaced, [], "{case:?}");
        let layout = Layout::of(&plan, &objects, &market);
        assert_eq!(layout.pods.len() as u64, plan.demand.pods, "{case:?}");
        scheduler.install(&objects);
        assert_eq!(scheduler.judge(&layout), Ok(()), "{case:?}");
        pods += layout.pods.len();
    }
    println!("{pods} pods accepted in {} cases", cases.len());
    assert!(pods > 50);
}

fn objects_in(text: &str) -> Vec<Value> {
    let documents: Vec<Value> = match serde_json::from_str(text) {
        Ok(json) => vec![json],
        Err(_) => serde_saphyr::from_multiple(text).unwrap(),
    };
    documents
        .into_iter()
        .flat_map(|d| d["items"].as_array().cloned().unwrap_or_else(|| vec![d]))
        .collect()
}

/// `SPOTWRIGHT_SEEDS=FIRST..END` tries other cases.
#[test]
fn accepts_the_plans_for_random_manifests() {
    let usual = || (0..25).chain(random::TANGLED..random::TANGLED + 15).collect();
    let seeds: Vec<u64> = chosen_seeds().map_or_else(usual, Iterator::collect);
    let market = spotwright_benchmarks_data::market();
    let scheduler = Scheduler::start();
    scheduler.install(&random::shared_objects(&market));

    let (mut placed, mut wanted, mut failures) = (0, 0, Vec::new());
    for seed in seeds {
        let own = random::manifests(seed, &market);
        let objects = [&own[..], &random::shared_objects(&market)].concat();
        let verdict = plan(&market, &objects, |request| random::vary_policy(seed, request))
            .and_then(|plan| {
                let layout = Layout::of(&plan, &objects, &market);
                (placed, wanted) = (placed + layout.pods.len() as u64, wanted + plan.demand.pods);
                scheduler.judge(&layout).map_err(|refusal| format!("{refusal}\n{layout}"))
            });
        failures.extend(verdict.err().map(|why| format!("seed {seed}: {why}\n{}", json!(own))));
    }
    println!("{placed} of {wanted} pods planned");
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
    // Random rules can contradict each other, but plans that place nothing would prove nothing.
    assert!(placed * 2 > wanted, "only {placed} of {wanted} pods were placed");
}

/// A final state can satisfy every pod although no order of arrival leads to it.
#[test]
fn accepts_the_plans_for_pods_that_wait_on_each_other() {
    let term = |apps: &[&str], key: &str| {
        let apps = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": apps}]});
        json!({random::REQUIRED: [{"labelSelector": apps, "topologyKey": key}]})
    };
    let app = |name, affinity: Value| {
        with_pod_spec(deployment(name, 3, "200m", "64Mi"), json!({"affinity": affinity}))
    };
    let cases = [
        // Neither can be first.
        [
            app("a", json!({"podAffinity": term(&["b"], label::ZONE)})),
            app("b", json!({"podAffinity": term(&["a"], label::ZONE)})),
        ],
        // Either can be first, but only in one zone.
        [
            app(
                "a",
                json!({"podAffinity": term(&["a", "b"], label::HOSTNAME), "podAntiAffinity": term(&["a"], label::ZONE)}),
            ),
            app("b", json!({"podAffinity": term(&["a", "b"], label::ZONE)})),
        ],
    ];
    let (market, scheduler) = (spotwright_benchmarks_data::market(), Scheduler::start());
    let verdicts = cases.map(|objects| {
        let layout = Layout::of(&plan(&market, &objects, |_| ())?, &objects, &market);
        scheduler.judge(&layout).map_err(|refusal| format!("{refusal}\n{layout}"))
    });
    assert_eq!(verdicts, [Ok(()), Ok(())]);
}

#[test]
fn rejects_a_placement_that_breaks_a_rule() {
    let market = spotwright_benchmarks_data::market();
    let own = json!({"matchLabels": {"app": "web"}});
    let apart = json!([{"labelSelector": own, "topologyKey": label::HOSTNAME}]);
    let spread = json!([{"labelSelector": own, "topologyKey": label::ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]);
    type Damage = fn(&mut Layout);
    let crowd: Damage = |layout| layout.pods.iter_mut().for_each(|(_, node)| *node = 0);
    let one_zone: Damage = |layout| {
        let mut elsewhere = layout.nodes[0].clone();
        for node in &mut layout.nodes {
            node["metadata"]["labels"][label::ZONE] = json!("one");
        }
        elsewhere["metadata"]["labels"] = json!({label::ZONE: "other"});
        layout.nodes.push(elsewhere);
    };
    let amd64: Damage =
        |layout| layout.nodes[0]["metadata"]["labels"][label::ARCH] = json!("amd64");
    let taint: Damage =
        |layout| layout.nodes[0]["spec"]["taints"] = json!([{"key": "a", "effect": "NoSchedule"}]);
    let shrink: Damage = |layout| layout.nodes[0]["status"]["allocatable"]["cpu"] = json!("199m");
    let uncharged: Damage = |layout| layout.absent_daemons.push((layout.pods[0].0.clone(), 0));
    let repels = json!({"podAntiAffinity": {random::REQUIRED: apart}});
    let ports = json!([{"containerPort": 80, "hostPort": 80}]);
    let cases = [
        ("/affinity", repels, crowd, "anti-affinity"),
        ("/containers/0/ports", ports, crowd, "free ports"),
        ("/topologySpreadConstraints", spread, one_zone, "topology spread"),
        ("/nodeSelector", json!({label::ARCH: "arm64"}), amd64, "affinity/selector"),
        ("/tolerations", json!([]), taint, "taint"),
        ("/tolerations", json!([]), shrink, "Insufficient cpu"),
        ("/tolerations", json!([]), uncharged, "not charged"),
    ];
    let scheduler = Scheduler::start();
    for (path, rule, damage, complaint) in cases {
        let mut web = deployment("web", 3, "200m", "64Mi");
        let (parent, field) = path.rsplit_once('/').unwrap();
        web["spec"]["template"]["spec"].pointer_mut(parent).unwrap()[field] = rule;
        let objects = [web];
        let mut layout = Layout::of(&plan(&market, &objects, |_| ()).unwrap(), &objects, &market);
        assert_eq!(scheduler.judge(&layout), Ok(()), "{complaint}");
        damage(&mut layout);
        let refusal = scheduler.judge(&layout).unwrap_err();
        assert!(refusal.contains(complaint), "{refusal}");
    }
}
