use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, deployment};

const POOL: &str = r#"
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: apps}
spec:
  weight: 5
  limits: {cpu: 1k}
  template:
    metadata: {labels: {team: "007", billed: "on"}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: private}
      taints: [{key: soft, effect: PreferNoSchedule}]
      startupTaints: [{key: cni, effect: NoExecute}]
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
        - {key: karpenter.k8s.aws/instance-family, operator: Exists, minValues: 18}
"#;

fn pools(sandbox: &Sandbox, flags: &str) -> (String, Vec<Value>) {
    let yaml = sandbox.run(&format!("plan --timeout 10m -o karpenter {flags}")).exits(0).stdout;
    let pools = serde_saphyr::from_multiple(&yaml).unwrap();
    (yaml, pools)
}

fn values<'a>(pool: &'a Value, key: &str) -> Vec<&'a str> {
    let requirements = pool["spec"]["template"]["spec"]["requirements"].as_array().unwrap();
    let requirement = requirements.iter().find(|requirement| requirement["key"] == key).unwrap();
    requirement["values"].as_array().unwrap().iter().map(|v| v.as_str().unwrap()).collect()
}

fn types(pool: &Value) -> Vec<&str> {
    values(pool, "node.kubernetes.io/instance-type")
}

#[test]
fn the_pool_allows_the_plan_and_fallbacks_within_the_policy() {
    let sandbox = Sandbox::new();
    let (yaml, pools) = pools(&sandbox, "web.yaml --exclude m*");
    let [pool] = pools.as_slice() else { panic!("{yaml}") };
    assert!(types(pool).len() >= 15 && types(pool).iter().all(|t| !t.starts_with('m')), "{yaml}");
    assert_eq!(values(pool, "karpenter.sh/capacity-type"), ["on-demand", "spot"]);

    sandbox.write("pool.yaml", &yaml);
    let cost = |flags| {
        let run = sandbox.run(&format!("plan web.yaml --timeout 10m -o json {flags}"));
        run.exits(0).json()["hourlyCostUsd"].clone()
    };
    assert_eq!(cost("--nodepool pool.yaml"), cost("--exclude m*"));
}

#[test]
fn a_given_pool_keeps_its_settings_and_its_min_values_are_reached() {
    let sandbox = Sandbox::with("pool.yaml", POOL);
    let (yaml, pools) = pools(&sandbox, "web.yaml --nodepool pool.yaml");
    let [pool] = pools.as_slice() else { panic!("{yaml}") };
    let given: Value = serde_saphyr::from_str(POOL).unwrap();
    for kept in [
        "limits",
        "template/metadata",
        "template/spec/nodeClassRef",
        "template/spec/taints",
        "template/spec/startupTaints",
    ] {
        assert_eq!(
            pool["spec"].pointer(&format!("/{kept}")),
            given["spec"].pointer(&format!("/{kept}"))
        );
    }
    assert_eq!(
        (&pool["metadata"]["name"], &pool["spec"]["weight"]),
        (&json!("apps-spotwright"), &json!(6))
    );
    assert_eq!(values(pool, "karpenter.sh/capacity-type"), ["spot"]);
    let families: BTreeSet<_> = types(pool).iter().map(|t| t.split('.').next()).collect();
    assert!(families.len() >= 18 && yaml.contains("minValues: 18"), "{yaml}");
}

#[test]
fn gpu_pods_and_custom_labels_get_pools_of_their_own() {
    let gpu = deployment("gpu", 1, "1") + "              nvidia.com/gpu: 1\n";
    let team = deployment("team", 1, "1") + "      nodeSelector: {team: ads}\n";
    let sandbox = Sandbox::with("more.yaml", gpu + &team);
    let (yaml, pools) = pools(&sandbox, "web.yaml more.yaml");
    let names: Vec<_> = pools.iter().map(|pool| &pool["metadata"]["name"]).collect();
    assert_eq!(json!(names), json!(["spotwright", "spotwright-gpu", "spotwright-1"]), "{yaml}");
    assert!(
        types(&pools[1]).len() > 1 && types(&pools[1]).iter().all(|t| t.starts_with(['g', 'p']))
    );
    assert_eq!(pools[2]["spec"]["template"]["metadata"]["labels"], json!({"team": "ads"}));
}

#[test]
fn says_when_there_is_little_to_fall_back_on() {
    Sandbox::new().plan("web.yaml -o karpenter").exits(0).reports("only 2 instance types");
}
