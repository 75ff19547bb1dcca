//! Which waves a look finds.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use spotwright_control::nodes::AdvisedMarket;
use spotwright_control::nodes::rebalancing::{Look, Pace, Proposed, Purpose};
use spotwright_control::nodes::view::Findings;
use spotwright_core::cluster::DisruptionBudget;
use spotwright_core::time::Time;
use spotwright_core::{CapacityType, Market, OfferingKey, PodSelector};

use super::world::{World, ZONES, put, spot, with_cpu};

/// Three nodes in the first zone.
pub(super) fn world(rebalancing: Value) -> World {
    let mut world = World::new(json!({"rebalancing": rebalancing}));
    for _ in 0..3 {
        world.running(&spot(ZONES[0]));
    }
    world
}

fn set_prices(world: &mut World, prices: [f64; 3]) {
    let offerings = world.market.instance_types[0].offerings.iter_mut().step_by(2);
    offerings.zip(prices).for_each(|(offering, price)| offering.price.0 = price);
}

/// The first wave within `minutes`, and the minute that it came in.
pub(super) fn watch(
    world: &mut World,
    minutes: u32,
    mut each_minute: impl FnMut(&mut World, u32),
) -> Option<(u32, Proposed)> {
    let (mut pace, is_restless) = (Pace::default(), world.is_restless);
    (0..minutes).find_map(|minute| {
        world.pass(Duration::from_mins(1));
        each_minute(world, minute);
        world.round(|context, resolved, fleet, _| {
            let after = resolved.settings.rebalancing.as_ref()?.after;
            pace.begin(after, fleet, context.now).then_some(())?;
            let look = Look::take(context, resolved, fleet, pace.looks, "w").unwrap();
            pace.end(&look, after, is_restless, context.now).then_some(())?;
            Some((minute, look.waves.into_iter().next()?))
        })
    })
}

pub(super) fn dearer(world: &mut World, _: u32) {
    set_prices(world, [0.09, 0.06, 0.062]);
}

fn first_wave(world: &mut World) -> Option<String> {
    watch(world, 4, |_, _| {}).map(|(_, found)| found.wave.to_string())
}

/// What one look finds now.
pub(super) fn look(world: &mut World) -> Look {
    world.round(|context, resolved, fleet, _| Look::take(context, resolved, fleet, 0, "w").unwrap())
}

/// Why the most wasteful node still runs.
fn why_idle(world: &mut World) -> String {
    world.pass(Duration::from_mins(1));
    look(world).idle.remove(0).reason
}

/// A node of this type with `count` pods of `cpu`.
pub(super) fn running(world: &mut World, key: OfferingKey, count: usize, cpu: &str) -> String {
    running_edited(world, key, count, cpu, |_| {})
}

/// Likewise, after an `edit` to each pod.
fn running_edited(
    world: &mut World,
    key: OfferingKey,
    count: usize,
    cpu: &str,
    edit: impl Fn(&mut Value),
) -> String {
    let claim = world.karpenter_claims(&key);
    let node = world.open(claim);
    for _ in 0..count {
        world.pod(|pod| {
            with_cpu(cpu)(pod);
            pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = json!("64Mi");
            pod["spec"]["nodeName"] = json!(node);
            edit(pod);
        });
    }
    node
}

pub(super) fn large(zone: &str) -> OfferingKey {
    OfferingKey { instance_type: "c7a.8xlarge".into(), ..spot(zone) }
}

fn on_demand() -> OfferingKey {
    OfferingKey { capacity_type: CapacityType::OnDemand, ..spot(ZONES[0]) }
}

#[test]
fn prices_that_wobble_by_two_percent_for_hours_replace_no_node() {
    let wobble = |world: &mut World, minute: u32| {
        let swing = 0.02 * (f64::from(minute) / 40.0).sin().signum();
        set_prices(world, [0.06 * (1.0 + swing), 0.06 * (1.0 - swing), 0.06]);
    };
    assert!(watch(&mut world(json!({"podMoveCost": 0})), 8 * 60, wobble).is_none());
}

#[test]
fn a_good_node_is_not_replaced_by_its_like_along_with_bad_ones() {
    let mut world = world(json!({}));
    let good = world.running(&spot(ZONES[1]));
    let Proposed { wave, decision, .. } = watch(&mut world, 5, dearer).unwrap().1;
    assert_eq!((wave.old.len(), decision.claims.len()), (3, 3));
    assert!(wave.old.iter().all(|old| old.node_claim != good));
    assert_eq!(wave.gain().to_string(), "saves $0.0900 an hour, with +50% work per dollar");
}

#[test]
fn a_gain_must_last_for_as_long_as_the_policy_says() {
    let spikes = |world: &mut World, minute: u32| {
        set_prices(world, [if minute % 20 < 12 { 0.12 } else { 0.06 }, 0.061, 0.062]);
    };
    assert!(watch(&mut world(json!({"after": "15m"})), 120, spikes).is_none());
    assert_eq!(watch(&mut world(json!({"after": "15m"})), 60, dearer).unwrap().0, 16);
    assert_eq!(watch(&mut world(json!({})), 60, dearer).unwrap().0, 1);
}

#[test]
fn nodes_move_where_karpenter_may_consolidate_them_unless_the_policy_says_otherwise() {
    let when_empty = json!({"consolidationPolicy": "WhenEmpty"});
    for (enabled, disruption, moves) in [
        (json!(false), json!({}), false),
        (Value::Null, when_empty.clone(), false),
        (json!(true), when_empty, true),
        (json!(true), json!({"consolidateAfter": "Never"}), false),
        (Value::Null, json!({"consolidateAfter": "1h"}), false),
        (Value::Null, json!({"consolidateAfter": "2m"}), true),
    ] {
        let mut world = world(json!({"enabled": enabled}));
        world.edit_pool(|pool| pool["spec"]["disruption"] = disruption.clone());
        assert_eq!(watch(&mut world, 6, dearer).is_some(), moves, "{enabled} {disruption}");
    }
}

#[test]
fn several_nodes_become_several_smaller_ones_when_no_single_nodes_pods_fit_on_the_others() {
    let mut world = World::new(json!({"maxPoolShare": 1}));
    world.sell("c7a.8xlarge", 8, 8.0);
    for zone in ZONES {
        let node = running(&mut world, large(zone), 0, "0");
        for _ in 0..2 {
            world.pod(|pod| {
                pod["spec"]["nodeName"] = json!(node);
                pod["spec"]["containers"][0]["ports"] = json!([{"containerPort": 80, "hostPort": pod["metadata"]["name"].as_str().unwrap().ends_with(['2', '5', '8']) as u16 + 80}]);
            });
        }
    }
    let wave = first_wave(&mut world).unwrap();
    assert!(
        wave.starts_with(
            "replacing 3 spot c7a.8xlarge with 6 spot c7a.xlarge restarts 6 pods and saves $1.1"
        ),
        "{wave}"
    );
}

#[test]
fn a_large_node_that_is_mostly_empty_is_split() {
    let mut world = World::new(json!({}));
    world.sell("c7a.8xlarge", 8, 8.0);
    running(&mut world, large(ZONES[0]), 6, "1");
    assert!(
        first_wave(&mut world)
            .unwrap()
            .starts_with("replacing 1 spot c7a.8xlarge with 2 spot c7a.xlarge")
    );
}

#[test]
fn a_few_cents_do_not_pay_for_fifty_restarts() {
    for (pods, cpu, moves) in [(50, "50m", false), (5, "500m", true)] {
        let mut world = World::new(json!({"spreadReplicas": false}));
        running(&mut world, spot(ZONES[0]), pods, cpu);
        assert_eq!(watch(&mut world, 4, dearer).is_some(), moves, "{pods}");
    }
}

#[test]
fn the_restart_of_a_pod_of_high_priority_costs_more() {
    for (priority, moves) in [(1000, true), (1_000_000_000, false)] {
        let mut world = World::new(json!({"spreadReplicas": false}));
        running_edited(&mut world, spot(ZONES[0]), 5, "500m", |pod| {
            pod["spec"]["priority"] = json!(priority)
        });
        assert_eq!(watch(&mut world, 4, dearer).is_some(), moves, "{priority}");
    }
}

#[test]
fn a_small_gain_waits_until_the_load_has_been_steady() {
    let mut world = World::new(json!({"spreadReplicas": false}));
    let now = world.now;
    running_edited(&mut world, spot(ZONES[0]), 12, "250m", |pod| {
        pod["metadata"]["creationTimestamp"] = json!(now);
    });
    // $0.03 an hour pays for twelve restarts and the overlap in a little over two hours.
    let minute = watch(&mut world, 180, dearer).unwrap().0;
    assert!((60..70).contains(&minute), "{minute}");
}

#[test]
fn a_wave_pays_for_the_time_that_a_pod_disruption_budget_makes_it_take() {
    for (startup, allowed, moves) in [(10, 1, true), (240, 1, false), (240, 8, true)] {
        let mut world =
            World::new(json!({"spreadReplicas": false, "rebalancing": {"podMoveCost": 0}}));
        let (now, ready) = (world.now, world.now + Duration::from_secs(startup));
        let budget = DisruptionBudget { selector: PodSelector::default(), allowed };
        put(&mut world.cache.cluster.disruption_budgets, "default/web", budget);
        let since = |kind, at| json!({"type": kind, "status": "True", "lastTransitionTime": at});
        running_edited(&mut world, spot(ZONES[0]), 8, "400m", |pod| {
            pod["metadata"]["creationTimestamp"] = json!(now);
            pod["status"]["conditions"] =
                json!([since("PodScheduled", now), since("Ready", ready)]);
        });
        // Eight starts of four minutes in a row keep both nodes running for longer than $0.03 pays for.
        assert_eq!(watch(&mut world, 4, dearer).is_some(), moves, "{startup} s, {allowed} at once");
    }
}

#[test]
fn a_scale_up_buys_no_pool_that_a_wave_would_leave() {
    let mut world = World::new(json!({"objective": "cost"}));
    world.waiting(1);
    assert_eq!(world.zones(), [ZONES[0]]);
    let risks = [(spot(ZONES[0]), 0.6)].into();
    world.market =
        Market::clone(&AdvisedMarket::default().get(&world.market.clone().into(), &risks));
    assert_eq!(world.zones(), [ZONES[1]]);
}

/// An edit that makes a pod a Job's.
pub(super) fn of_a_job(created: Time) -> impl Fn(&mut Value) {
    move |pod| {
        let metadata = &mut pod["metadata"];
        (metadata["ownerReferences"][0]["kind"], metadata["creationTimestamp"]) =
            (json!("Job"), json!(created));
        metadata["ownerReferences"][0]["apiVersion"] = json!("batch/v1");
    }
}

/// A node in the first zone with the pod of a Job that has run for this long.
fn running_job(world: &mut World, hours: u64) -> String {
    world.running_with(&spot(ZONES[0]), of_a_job(world.now - Duration::from_hours(hours)))
}

#[test]
fn a_job_is_not_restarted_for_less_than_the_work_that_it_would_lose() {
    for (hours, moves) in [(0, true), (5, false)] {
        let mut world = World::new(json!({}));
        running_job(&mut world, hours);
        assert_eq!(watch(&mut world, 4, dearer).is_some(), moves, "{hours}");
    }
}

#[test]
fn a_wasteful_node_with_an_old_job_counts_as_blocked_and_says_why() {
    let mut world = World::new(json!({}));
    let created = world.now - Duration::from_hours(40);
    running_edited(&mut world, spot(ZONES[0]), 1, "1", of_a_job(created));
    world.pass(Duration::from_mins(1));
    let idle = look(&mut world).idle.remove(0);
    assert!(
        idle.is_blocked && idle.reason.starts_with("its Jobs would lose more work"),
        "{idle:?}"
    );
}

#[test]
fn even_an_old_job_leaves_a_pool_at_risk() {
    let mut world = World::new(json!({}));
    running_job(&mut world, 20);
    world.market.instance_types[0].offerings[0].risk = Some(0.9);
    assert_eq!(watch(&mut world, 4, |_, _| {}).unwrap().1.wave.purpose, Purpose::Risk);
}

#[test]
fn the_best_bill_and_the_waves_count_on_no_node_whose_jobs_are_too_old_to_move() {
    let mut world = world(json!({}));
    let job = running_job(&mut world, 20);
    dearer(&mut world, 0);
    world.pass(Duration::from_mins(1));
    let look = look(&mut world);
    assert!((look.best_cost - (0.09 + 3.0 * 0.06)).abs() < 0.005, "{}", look.best_cost);
    let old =
        Vec::from_iter(look.waves.iter().flat_map(|own| &own.wave.old).map(|own| &own.node_claim));
    assert!(old.len() == 3 && !old.contains(&&job), "{old:?}");
}

#[test]
fn the_best_bill_counts_the_nodes_that_were_bought_since_the_look() {
    let mut world = world(json!({}));
    let findings = Findings { at: world.now, best_cost: 0.18, ..Findings::default() };
    world.pass(Duration::from_secs(5));
    world.running(&spot(ZONES[0]));
    let best = world
        .round(|context, resolved, fleet, _| findings.updated(context, resolved, fleet).best_cost);
    assert!((best - 0.24).abs() < 1e-9, "{best}");
}

#[test]
fn pods_leave_a_pool_whose_risk_has_risen_though_that_costs_a_little_more() {
    let mut world = world(json!({}));
    assert!(watch(&mut world, 4, |_, _| {}).is_none());
    let risks = [(spot(ZONES[0]), 0.6)].into();
    world.market =
        Market::clone(&AdvisedMarket::default().get(&world.market.clone().into(), &risks));
    world.is_restless = true;
    let wave = watch(&mut world, 4, |_, _| {}).unwrap().1.wave;
    assert_eq!((wave.purpose, wave.old.len()), (Purpose::Risk, 3));
    assert!(
        wave.predicted_saving < 0.0 && wave.new.iter().all(|new| new.offering != spot(ZONES[0]))
    );

    let (refuge, mut wave) = (world.running(&spot(ZONES[1])), wave);
    wave.new[0].node_claim.clone_from(&refuge);
    world.history.waves.push(wave);
    assert_eq!(look(&mut world).needed, [refuge], "Karpenter is not to move the pods back");
}

#[test]
fn two_small_replicas_leave_a_large_node_for_a_node_each() {
    let mut world = World::new(json!({}));
    world.sell("c7a.8xlarge", 8, 8.0);
    running(&mut world, large(ZONES[0]), 2, "500m");
    assert!(
        first_wave(&mut world)
            .unwrap()
            .starts_with("replacing 1 spot c7a.8xlarge with 2 spot c7a.xlarge")
    );
}

#[test]
fn a_node_that_expires_soon_has_too_little_time_to_pay_for_a_wave() {
    for (life, moves) in [("10m", false), ("720h", true)] {
        let mut world = World::new(json!({"spreadReplicas": false}));
        let mut claim = world.karpenter_claims(&spot(ZONES[0]));
        claim["spec"] = json!({"expireAfter": life});
        let node = world.open(claim);
        for _ in 0..2 {
            world.pod(|pod| {
                with_cpu("1")(pod);
                pod["spec"]["nodeName"] = json!(node);
            });
        }
        assert_eq!(watch(&mut world, 4, dearer).is_some(), moves, "{life}");
    }
}

#[test]
fn a_single_replica_moves_only_for_a_large_gain_and_never_to_spot() {
    let moves_at = |price: f64| {
        let mut world = World::new(json!({}));
        world.running(&spot(ZONES[0]));
        watch(&mut world, 4, |world, _| set_prices(world, [price, 0.06, 0.06])).is_some()
    };
    assert!(!moves_at(0.07) && moves_at(0.09));

    let mut world = World::new(json!({}));
    running(&mut world, on_demand(), 1, "3");
    assert_eq!(first_wave(&mut world), None);
    running(&mut world, on_demand(), 1, "3");
    assert!(first_wave(&mut world).unwrap().contains("with 2 spot"));
}

#[test]
fn pods_return_to_spot_once_a_storm_has_faded() {
    let mut world = World::new(json!({}));
    (0..3).for_each(|_| _ = world.running(&on_demand()));
    world.history.storm = Some(world.now);
    let (minute, found) = watch(&mut world, 180, |_, _| {}).unwrap();
    assert!(minute >= 30 && found.wave.new.len() < 3, "at minute {minute}, {}", found.wave);
    assert!(found.wave.new.iter().all(|new| new.offering.capacity_type == CapacityType::Spot));
}

#[test]
fn a_pool_over_its_share_is_thinned_out_at_a_small_cost() {
    let mut world = World::new(json!({}));
    (0..9).for_each(|_| _ = world.running(&spot(ZONES[0])));
    let wave = watch(&mut world, 4, |_, _| {}).unwrap().1.wave;
    assert_eq!((wave.purpose, &*wave.new[0].offering.zone.0), (Purpose::Safety, ZONES[1]));
}

#[test]
fn pods_that_the_scheduler_would_strand_are_steered_or_not_moved() {
    let wave = |steering: bool| {
        // Pods of 2, 2 and 4 vCPUs fit two nodes of 4, but not once the small ones have been spread over both.
        let mut world =
            World::new(json!({"spreadReplicas": false, "provisioning": {"steering": steering}}));
        world.sell("c7a.8xlarge", 8, 8.0);
        let node = running(&mut world, large(ZONES[0]), 2, "2");
        world.pod(|pod| {
            with_cpu("4")(pod);
            pod["spec"]["nodeName"] = json!(node);
        });
        watch(&mut world, 4, |_, _| {}).map(|(_, found)| found.wave)
    };
    let steered = wave(true).unwrap();
    assert_eq!((steered.new.len(), steered.places.len()), (2, 2));
    assert_eq!(wave(false), None);
}

#[test]
fn a_node_with_a_pod_that_nobody_would_replace_stays_and_the_status_says_so() {
    let mut world = World::new(json!({}));
    let node = running(&mut world, spot(ZONES[0]), 2, "100m");
    world.pod(|pod| {
        pod["metadata"]["ownerReferences"] = json!([]);
        pod["spec"] = json!({"nodeName": node, "containers": [{"name": "shell"}]});
    });
    assert!(watch(&mut world, 4, dearer).is_none());
    assert!(why_idle(&mut world).ends_with("has no controller"));
}

#[test]
fn no_wave_begins_while_a_budgets_schedule_closes_the_node_pool() {
    let mut world = world(json!({}));
    world.set_pool(1, json!([{"nodes": "10%"}, {"nodes": "0", "reasons": ["Drifted"]}, {"nodes": "0", "schedule": "0 9 * * sun", "duration": "4h"}]));
    // It is noon on a Sunday, so the window has an hour to run.
    assert_eq!(watch(&mut world, 120, dearer).unwrap().0, 60);
}

#[test]
fn a_move_begun_by_the_first_release_is_understood() {
    let text = include_str!("../../../fixtures/order-v1.json").trim();
    let mut world = World::new(json!({}));
    world.put_claim(
        &json!({"metadata": {"name": "new", "annotations": {"spotwright.io/order": text}}}),
    );
    let order = world.cache.cluster.claims.get("new").unwrap().order.clone().unwrap();
    assert_eq!(order.replaces, ["default-x7k2p"]);
    assert_eq!(json!(order).to_string(), text);
}

#[test]
fn a_guard_is_no_change_of_pods_that_a_wave_must_wait_out() {
    for (is_guarded, moves) in [(false, false), (true, true)] {
        let mut world = world(json!({}));
        world.edit_pool(|pool| pool["spec"]["disruption"] = json!({"consolidateAfter": "5m"}));
        world.pass(Duration::from_hours(1));
        let claims = Arc::make_mut(&mut world.cache.cluster.claims.rows);
        claims.values_mut().for_each(|claim| Arc::make_mut(claim).last_pod_event = Some(world.now));
        for node in Vec::from_iter(claims.keys().filter(|_| is_guarded).cloned()) {
            world.pod(|pod| {
                pod["metadata"]["labels"] = json!({"spotwright.io/guard": "keep"});
                pod["metadata"]["ownerReferences"][0]["kind"] = json!("Node");
                pod["spec"] = json!({"nodeName": &*node, "containers": [{"name": "pause"}]});
            });
        }
        assert_eq!(watch(&mut world, 4, dearer).is_some(), moves, "{is_guarded}");
    }
}

#[test]
fn no_pod_moves_to_an_empty_node_that_only_waits_out_consolidate_after() {
    let mut world = world(json!({}));
    world.edit_pool(|pool| pool["spec"]["disruption"] = json!({"consolidateAfter": "10m"}));
    world.pass(Duration::from_hours(1));
    world.sell("c7a.8xlarge", 8, 8.0);
    let empty = running(&mut world, large(ZONES[0]), 0, "0");
    let idle = look(&mut world).idle;
    assert!(
        idle.iter().any(|node| node.reason.contains("would land on an empty node")),
        "{idle:?}"
    );
    let (minute, Proposed { wave, .. }) = watch(&mut world, 15, |_, _| {}).unwrap();
    assert!(minute >= 9, "{wave}");
    assert_eq!(Vec::from_iter(wave.old.iter().map(|old| &old.node_claim)), [&empty]);
}
