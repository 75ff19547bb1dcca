use std::time::Duration;

use spotwright_k8s::manifests::{PlanSettings, Replicas};
use spotwright_optimizer::{
    CapacityType, Coverage, Millicores, Objective, Overhead, Policy, Rate, UsdPerHour,
};

fn with_spec(spec: &str) -> Result<PlanSettings, String> {
    let text = format!("apiVersion: spotwright.io/v1alpha1\nkind: SpotPolicy\nspec:\n  {spec}\n");
    PlanSettings::from_text("policy.yaml", &text).map_err(|e| e.to_string())
}

#[test]
fn reads_every_field_of_the_first_version() {
    let fixture = include_str!("../fixtures/policy-v1alpha1.yaml");
    let settings = PlanSettings::from_text("policy.yaml", fixture).unwrap();
    assert_eq!(settings.timeout(), Ok(Some(Duration::from_secs(5))));
    assert_eq!(
        (settings.region.as_deref(), settings.replicas),
        (Some("us-east-1"), Some(Replicas::HpaMax))
    );

    let mut policy = Policy::default();
    settings.apply_to(&mut policy).unwrap();
    assert_eq!(
        (policy.objective, policy.budget, policy.max_premium),
        (Objective::Work, Some(UsdPerHour(12.5)), Some(0.1))
    );
    assert_eq!(
        (policy.availability_weight, policy.max_pool_share, policy.unknown_cap),
        (0.5, 0.25, 4)
    );
    assert_eq!(
        [policy.architectures, policy.include, policy.exclude].concat(),
        ["amd64", "arm64", "c7*", "m7*", "*.metal"]
    );
    assert_eq!(
        (policy.node_cost, policy.capacity_types),
        (UsdPerHour(0.01), vec![CapacityType::OnDemand])
    );
    assert_eq!((policy.overhead, policy.allow_burstable), (Overhead::None, true));
    assert_eq!(policy.prefer.to_string(), "cpu=1,network=1");
    assert_eq!(policy.namespace_budgets["batch"], UsdPerHour(2.0));
    let discounts: Vec<_> = policy
        .discounts
        .iter()
        .map(|d| (d.instance_types.len(), d.capacity_type, d.rate))
        .collect();
    assert_eq!(
        discounts,
        [
            (1, Some(CapacityType::OnDemand), Rate::Price(UsdPerHour(1.4))),
            (0, None, Rate::Off(0.08))
        ]
    );
    let commitments: Vec<_> =
        policy.commitments.iter().map(|c| (c.zone.as_deref(), c.covers, c.rate)).collect();
    let expected = [
        (Some("use1-az1"), Coverage::Nodes(3), Rate::Price(UsdPerHour(0.06))),
        (None, Coverage::Cpu(Millicores(100_000)), Rate::Off(0.25)),
        (None, Coverage::Spend(UsdPerHour(5.0)), Rate::Off(0.5)),
    ];
    assert_eq!(commitments, expected);
}

#[test]
fn an_empty_spec_changes_nothing() {
    let mut policy = Policy::default();
    with_spec("").unwrap().apply_to(&mut policy).unwrap();
    assert_eq!(policy, Policy::default());
}

#[test]
fn a_safety_rule_that_is_given_replaces_the_default() {
    let mut policy = Policy::default();
    with_spec("{maxPoolShare: 1, spreadReplicas: true}").unwrap().apply_to(&mut policy).unwrap();
    with_spec("objective: auto").unwrap().apply_to(&mut policy).unwrap();
    assert_eq!((policy.max_pool_share, policy.spread_replicas), (1.0, Some(true)));
}

#[test]
fn a_capacity_reservation_costs_the_on_demand_price() {
    let mut policy = Policy::default();
    let spec = "commitments: [{name: a, nodes: 2, instanceTypes: [m5.large]}]";
    with_spec(spec).unwrap().apply_to(&mut policy).unwrap();
    let reservation = &policy.commitments[0];
    assert_eq!((reservation.covers, reservation.rate), (Coverage::Nodes(2), Rate::Off(0.0)));
}

#[test]
fn takes_values_as_the_flags_do() {
    assert_eq!(
        with_spec("arch: ARM64\n  maxPremium: 5%").unwrap(),
        with_spec("arch: [arm64]\n  maxPremium: 5").unwrap()
    );
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let cases = [
        (
            "budgte: 1",
            "policy.yaml:4: \"budgte\" is not a field of spec; choose from objective, budget,",
        ),
        (
            "objective: cheap",
            "policy.yaml:4: objective \"cheap\" is not valid; choose from auto, work-per-dollar, cost, work",
        ),
        ("budget: .nan", "policy.yaml:4: budget \".nan\" is not a number"),
        ("budget: ''", "policy.yaml:4: budget is missing"),
        ("include: ['']", "policy.yaml:4: include is missing"),
        ("budget: 1,5", "policy.yaml:4: budget \"1,5\" is not a number"),
        ("budget: -1", "policy.yaml:4: budget: -1 is out of range"),
        (
            "maxPoolShare: 25",
            "policy.yaml:4: maxPoolShare: 25 is out of range; write a number above 0 and up to 1",
        ),
        ("capacityType: []", "policy.yaml:4: capacityType: an empty list allows no node"),
        ("timeout: 2", "policy.yaml:4: timeout: \"2\" is not a duration"),
        ("prefer: speed", "policy.yaml:4: prefer: \"speed\" is not a dimension"),
        (
            "discounts:\n  - percentOff: 5\n  - percentOff: 100",
            "policy.yaml:6: discounts.1.percentOff: 100 is out of range",
        ),
        (
            "discounts:\n  - percent: 5",
            "policy.yaml:5: \"percent\" is not a field of discounts; choose from instanceTypes,",
        ),
        (
            "discounts:\n  - hourlyPrice: 1",
            "policy.yaml:5: discounts.0: hourlyPrice would price every type alike",
        ),
        ("commitments:\n  - {nodes: 1, percentOff: 5}", "policy.yaml:5: name is missing"),
        (
            "commitments:\n  - {name: a, nodes: 1, vcpus: 2, percentOff: 5}",
            "policy.yaml:5: commitments.0: give exactly one of",
        ),
        (
            "commitments:\n  - {name: a, nodes: 1}",
            "policy.yaml:5: commitments.0: give instanceTypes",
        ),
        (
            "commitments:\n  - {name: a, vcpus: 8, instanceTypes: [m5.large]}",
            "policy.yaml:5: commitments.0: give exactly one of percentOff",
        ),
        ("namespaceBudgets:\n    a: -2", "policy.yaml:5: namespaceBudgets.a: -2 is out of range"),
    ];
    for (spec, start) in cases {
        let message = with_spec(spec).unwrap_err();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_file_holds_one_policy_of_a_known_version() {
    let refusal = |text| PlanSettings::from_text("p", text).unwrap_err().to_string();
    assert!(refusal("budget: 5").contains("there is no SpotPolicy here"));
    assert!(
        refusal("{apiVersion: spotwright.io/v2, kind: SpotPolicy}")
            .contains("choose from spotwright.io/v1alpha1")
    );
    assert!(
        with_spec("\n---\n{apiVersion: spotwright.io/v1alpha1, kind: SpotPolicy}")
            .unwrap_err()
            .contains("second SpotPolicy")
    );
}
