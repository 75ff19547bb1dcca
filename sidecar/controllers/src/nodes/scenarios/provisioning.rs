use std::time::Duration;

use serde_json::json;
use spotwright_control::nodes::gain_over_karpenter;
use spotwright_control::nodes::observe::view;
use spotwright_control::nodes::provisioning::{Batch, Nominations, Outcome, withdrawal};
use spotwright_k8s::objects;
use spotwright_optimizer::Source;

use super::limits::set_class;
use super::world::{World, ZONES, mounting, put, spot, typed, with_cpu};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn pods_with_a_node_on_its_way_are_not_bought_for_again_even_by_a_new_leader() {
    let mut world = World::new(json!({}));
    world.waiting(3);
    let claims = world.claims();
    assert_eq!(world.launch(&claims).len(), 3);
    assert!(world.decide().is_none());

    world.nominations = Nominations::default();
    world.waiting(1);
    assert_eq!(world.claims().len(), 1);
}

#[test]
fn pods_that_karpenter_has_provisioned_for_are_left_to_it() {
    let mut world = World::new(json!({}));
    world.waiting(1);
    world.put_claim(&json!({"metadata": {"name": "default-abcde"}}));
    world.pass(2 * SECOND);
    world.waiting(1);
    assert!(world.decide().is_none(), "its size is not known yet");

    world.remove("default-abcde");
    world.karpenter_claims(&spot(ZONES[0]));
    world.karpenter_claims(&spot(ZONES[0]));
    world.pass(2 * SECOND);
    let late = world.waiting(1);
    assert!(world.claims().iter().map(|claim| &claim.pods[0].name).eq(&late));
}

#[test]
fn pods_that_another_policy_covers_are_not_reported_as_unplaceable() {
    let mut world = World::new(json!({}));
    // The pods in the plan, and those of them that have no place.
    let reported = |world: &mut World| {
        let plan = world.decide()?.assignment.plan;
        Some((plan.demand.pods, plan.unplaced.iter().map(|pods| pods.count).sum::<u32>()))
    };
    world.put_pool("other", 1, json!([]));
    world.pod(|pod| pod["spec"]["nodeSelector"] = json!({"karpenter.sh/nodepool": "other"}));
    assert_eq!(reported(&mut world), Some((1, 1)), "no policy names its NodePool yet");

    world.put_policy("other", json!({"nodePools": ["other"]}));
    assert_eq!(reported(&mut world), None);
    world.waiting(1);
    assert_eq!(reported(&mut world), Some((1, 0)), "a pod that suits both stays with the first");
    world.pod(with_cpu("64"));
    assert_eq!(reported(&mut world), Some((2, 1)), "one that suits neither is still reported");
}

#[test]
fn of_claims_made_at_the_same_moment_ours_give_way() {
    let mut world = World::new(json!({}));
    world.waiting(3);
    let claims = world.claims();
    world.launch(&claims);
    let duplicates = |world: &mut World| {
        world.round(|context, _, fleet, pending| {
            withdrawal::duplicates(context.cluster, fleet, &pending).len()
        })
    };
    assert_eq!(duplicates(&mut world), 0);

    world.pass(SECOND);
    world.karpenter_claims(&spot(ZONES[0]));
    world.karpenter_claims(&spot(ZONES[0]));
    assert_eq!(duplicates(&mut world), 2);
    world.waiting(1);
    assert_eq!(duplicates(&mut world), 1, "one of Karpenter's may be for the newcomer");
}

#[test]
fn a_pod_that_five_nodes_did_not_help_is_left_to_karpenter() {
    let mut world = World::new(json!({}));
    world.waiting(1);
    for _ in 0..5 {
        let claims = world.claims();
        world.launch(&claims);
        world.remove(&claims[0].name);
    }
    assert!(world.decide().is_none());
}

#[test]
fn a_batch_closes_when_pods_stop_coming_or_time_is_up() {
    let mut world = World::new(json!({}));
    let mut batch = Batch::default();
    let mut is_due = |world: &mut World, more_coming| {
        world.round(|context, _, fleet, pending| {
            batch.note(&pending, &[], context.now);
            batch.is_due((2 * SECOND, 5 * SECOND), more_coming, fleet, context.now)
        })
    };
    assert!(!is_due(&mut world, false));
    world.waiting(1);
    assert!(!is_due(&mut world, false));
    world.pass(2 * SECOND);
    assert!(is_due(&mut world, false) && !is_due(&mut world, true));
    for due in [false, false, true] {
        world.pass(SECOND);
        world.waiting(1);
        assert_eq!(is_due(&mut world, false), due);
    }
}

#[test]
fn waiting_pods_open_a_new_batch_when_nodes_may_be_claimed_on_other_terms() {
    let mut world = World::new(json!({}));
    let mut batch = Batch::default();
    let mut opens = |world: &mut World| {
        world.round(|context, resolved, fleet, pending| {
            batch.note(&pending, std::slice::from_ref(resolved), context.now);
            let is_open = batch.opened().is_some();
            batch.close(fleet, context.now);
            is_open
        })
    };
    world.paused = Some("a freeze");
    world.waiting(1);
    assert!(opens(&mut world) && !opens(&mut world));
    world.paused = None;
    assert!(opens(&mut world) && !opens(&mut world));
    world.set_pool(2, json!([{"nodes": "100%"}]));
    assert!(opens(&mut world) && !opens(&mut world));
}

#[test]
fn a_budget_counts_the_nodes_that_run() {
    for settings in [json!({"budget": 0.15}), json!({"namespaceBudgets": {"default": 0.15}})] {
        let mut world = World::new(settings);
        world.running(&spot(ZONES[0]));
        world.pass(60 * SECOND);
        world.waiting(1);
        assert_eq!(world.claims().len(), 1);
        world.waiting(1);
        let decision = world.decide().unwrap();
        assert_eq!((decision.outcome, decision.claims.len()), (Outcome::OverBudget, 0));
    }
}

#[test]
fn prices_that_are_old_undated_or_estimated_are_not_provisioned_from() {
    let cases = [
        (Some("2026-03-01T11:30:00Z"), false, None),
        (Some("2026-03-01T10:30:00Z"), false, Some("StalePrices")),
        (Some("2026-03-01T11:30:00Z"), true, Some("StalePrices")),
        (None, false, Some("StalePrices")),
    ];
    for (as_of, estimated, blocker) in cases {
        let mut world = World::new(json!({"provisioning": {"maxPriceAge": "1h"}}));
        let mut source = Source::default();
        (source.name, source.as_of, source.estimated) =
            ("spot-prices".into(), as_of.map(Into::into), estimated);
        world.market.sources.push(source);
        assert_eq!(world.blocker(), blocker, "{as_of:?} {estimated}");
    }
}

#[test]
fn a_pause_stops_claims_and_hides_no_other_blocker() {
    let mut world = World::new(json!({}));
    world.paused = Some("by hand");
    world.waiting(1);
    assert_eq!(world.blocker(), Some("Paused"));
    assert!(world.claims().is_empty());

    let mut undated = World::new(json!({"provisioning": {"maxPriceAge": "1h"}}));
    undated.paused = world.paused;
    assert_eq!(undated.blocker(), Some("StalePrices"));
}

#[test]
fn a_zone_whose_name_is_a_guess_is_pinned_by_its_id() {
    let mut world = World::new(json!({}));
    world.market.zone_id_label = Some("topology.k8s.aws/zone-id".into());
    world.market.zones[0].name_assumed = true;
    world.waiting(1);
    let pins = world.claims().remove(0).pins;
    assert_eq!(pins["topology.k8s.aws/zone-id"], ZONES[0]);
    assert!(!pins.contains_key("topology.kubernetes.io/zone"));
}

#[test]
fn a_pod_gets_a_node_in_its_volumes_zone_and_none_without_the_volume() {
    let mut world = World::new(json!({}));
    world.pod(|pod| pod["spec"]["volumes"] = mounting("data"));
    assert!(world.claims().is_empty());
    world.put_volume(ZONES[2]);
    assert_eq!(world.zones(), [ZONES[2]]);
}

#[test]
fn a_batch_waits_while_the_scheduler_works_through_its_queue() {
    let mut world = World::new(json!({}));
    let (created_at, created) = (world.now, json!(world.now));
    world.pod(|pod| (pod["metadata"]["creationTimestamp"], pod["status"]) = (created, json!({})));
    let is_more_coming = |world: &mut World, batch: &mut Batch| {
        world.round(|context, _, _, pending| {
            batch.note(&pending, &[], context.now);
            batch.is_more_coming(context.cluster, context.now)
        })
    };
    let mut batch = Batch::default();
    for _ in 0..3 {
        world.waiting(1);
        assert!(is_more_coming(&mut world, &mut batch));
        world.pass(4 * SECOND);
    }
    world.pass(SECOND);
    assert!(!is_more_coming(&mut world, &mut batch), "no scheduler may ever try that pod");
    assert!(!is_more_coming(&mut world, &mut Batch::default()), "so it delays no later batch");

    // However many other pods keep coming.
    while world.now < created_at + 55 * SECOND {
        world.waiting(1);
        assert!(is_more_coming(&mut world, &mut batch));
        world.pass(4 * SECOND);
    }
    world.pass(5 * SECOND);
    world.waiting(1);
    assert!(!is_more_coming(&mut world, &mut batch), "it has been untried for a minute");
}

#[test]
fn identical_pods_are_steered_when_a_slower_node_has_room_for_a_faster_ones_pods() {
    let reserved = |pods: usize| {
        let mut world = World::new(json!({}));
        for offering in &mut world.market.instance_types[0].offerings {
            offering.cap = offering.cap.and(Some(1));
            offering.risk = offering.risk.filter(|_| offering.zone.0 == ZONES[0]);
        }
        for _ in 0..pods {
            world.pod(with_cpu("1"));
        }
        world.claims().iter().map(|claim| claim.is_reserved).collect::<Vec<_>>()
    };
    assert_eq!(reserved(6), [true, true]);
    assert_eq!(reserved(8), [false, false], "full nodes leave the scheduler no choice");
}

#[test]
fn keeping_pods_off_spot_shows_as_a_loss_against_karpenter() {
    let mut world = World::for_work(json!({}));
    for _ in 0..2 {
        world
            .pod(|p| p["metadata"]["annotations"] = json!({"spotwright.io/max-spot-share": "50%"}));
    }
    let decision = world.decide().unwrap();
    let gain = world.round(|context, _, _, _| gain_over_karpenter(context, &decision)).unwrap();
    assert!((gain.saving - (0.12 - 0.28)).abs() < 1e-9, "{gain}");
    assert!(gain.to_string().starts_with("costs $0.1600 an hour more, with -"), "{gain}");
    let gain = gain.work_per_dollar.unwrap();
    // A spot and an on-demand node against two spot nodes.
    let expected = (1.975 / (0.06 + 0.22)) / (1.95 / 0.12);
    assert!((gain - expected).abs() < 1e-6, "{gain}");
}

#[test]
fn a_node_that_appears_before_its_claim_has_launched_is_shown_once() {
    let mut world = World::new(json!({}));
    let mut claim = world.karpenter_claims(&spot(ZONES[0]));
    let metadata = json!({"name": "early", "labels": claim["metadata"]["labels"]});
    let node =
        json!({"metadata": metadata, "spec": {"providerID": claim["status"]["providerID"].take()}});
    world.put_claim(&claim);
    put(&mut world.cache.cluster.nodes, "early", objects::node(&typed(&node)).unwrap());
    assert_eq!(world.fleet().len(), 2);
    let view =
        world.round(|context, _, fleet, _| view(context, fleet, &[], &mut Default::default()));
    assert_eq!(view.nodes.len(), 1);
}

#[test]
fn the_node_class_names_the_zones_and_its_reservations_come_first() {
    let mut world = World::new(json!({}));
    set_class(&mut world, "default", "karpenter.k8s.aws", "EC2NodeClass");
    world.market.zone_id_label = Some("topology.k8s.aws/zone-id".into());
    world.market.zones.iter_mut().for_each(|zone| zone.name_assumed = true);
    // The market's guess for the first zone is in truth the name of the last.
    let mut class = json!({"status": {"subnets": [{"zoneID": ZONES[2], "zone": "west-1a"}]}});
    world.market.zones[0].name = "west-1a".into();
    world.put_node_class(&class);
    world
        .pod(|pod| pod["spec"]["nodeSelector"] = json!({"topology.kubernetes.io/zone": "west-1a"}));
    assert_eq!(world.decide().unwrap().assignment.plan.nodes[0].zone.0, ZONES[2]);

    class["status"]["capacityReservations"] = json!([{"id": "cr-1"}]);
    world.put_node_class(&class);
    assert_eq!(world.blocker(), Some("CapacityReservations"));
}

#[test]
fn a_node_in_a_zone_that_the_market_lacks_still_uses_up_the_budget() {
    let mut world = World::new(json!({"budget": 0.1}));
    world.running(&spot("elsewhere"));
    world.pass(60 * SECOND);
    world.waiting(1);
    assert_eq!(world.decide().unwrap().outcome, Outcome::OverBudget);
}
