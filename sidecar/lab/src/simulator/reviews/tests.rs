use std::num::NonZero;
use std::time::Duration;

use chrono::{Days, NaiveDate};
use spotwright_optimizer::*;

use super::{Outcome, POD_MOVE_COST};
use crate::simulator::models::{Prices, Recording, Recordings};
use crate::simulator::replays::market::{compare, scenario};
use crate::simulator::{DAY, Scenario};

const PODS: u32 = 8;

fn date(day: u64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2025, 1, 1).unwrap() + Days::new(day)
}

/// Eight pods, and types that hold four of them each.
#[derive(Default)]
struct World {
    market: Market,
    actual_risk: Option<Market>,
    prices: Vec<(String, Vec<(NaiveDate, f64)>)>,
    on_demand: Option<Prices>,
    recordings: Recordings,
    request: Request,
    review_days: u32,
}

impl World {
    fn new() -> Self {
        let mut zone = Zone::default();
        zone.id = ZoneId("a".into());
        let (mut market, mut request) = (Market::default(), Request::default());
        market.zones.push(zone);
        let pod = Resources::new(Millicores(1000), Bytes::from_gib(1));
        request.workloads.push(Workload::new("default/Deployment/web", PODS, pod));
        request.policy.overhead = Overhead::None;
        Self { market, request, review_days: 30, ..Self::default() }
    }

    fn sell(mut self, name: &str, risk: f64, prices: impl IntoIterator<Item = (u64, f64)>) -> Self {
        let mut sold = InstanceType::default();
        (sold.name, sold.arch) = (name.into(), "amd64".into());
        (sold.cpu, sold.memory) = (Millicores::from_vcpus(4), Bytes::from_gib(16));
        sold.kubelet.capacity = Resources::new(sold.cpu, sold.memory);
        sold.scores.cpu = Some(Score::measured(100.0));
        let mut pool = Offering::new(ZoneId("a".into()), CapacityType::Spot, UsdPerHour(99.0));
        pool.risk = Some(risk);
        sold.offerings.push(pool);
        self.market.instance_types.push(sold);
        self.prices.push((name.into(), prices.into_iter().map(|(d, p)| (date(d), p)).collect()));
        self
    }

    fn run(&self) -> Vec<Outcome> {
        let mut scenario = Scenario {
            actual_risk: self.actual_risk.clone(),
            on_demand_prices: self.on_demand.clone(),
            recordings: self.recordings.clone(),
            look_pause: DAY * self.review_days,
            timeout: Duration::MAX,
            ..scenario(self.market.clone(), Prices::new(self.prices.clone()), &self.request)
        };
        scenario.model.node_startup = Duration::from_mins(6);
        compare(&scenario, &self.request).unwrap()
    }

    fn outcome(&self, name: &str) -> Outcome {
        self.run().into_iter().find(|outcome| outcome.name == name).unwrap()
    }
}

fn steady(price: f64, last_day: u64) -> impl Iterator<Item = (u64, f64)> {
    (0..=last_day).map(move |day| (day, price))
}

fn bought(outcome: &Outcome) -> Vec<(NaiveDate, &str)> {
    outcome.purchases.iter().map(|nodes| (nodes.date, nodes.instance_type.as_str())).collect()
}

#[track_caller]
fn assert_close(found: f64, wanted: f64) {
    assert!((found - wanted).abs() <= 1e-9 * wanted.abs(), "{found} is not {wanted}");
}

#[test]
fn no_purchase_depends_on_the_prices_of_its_own_day_or_later() {
    let world = |changed_from: u64| {
        let mut world = World { review_days: 1, ..World::new() };
        for (seed, name) in (0..).zip(["a", "b", "c", "d"]) {
            let (mut past, mut future) =
                (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(9 + seed));
            let price =
                |day| (day, 0.1 + if day < changed_from { past.f64() } else { future.f64() });
            world = world.sell(name, 0.025 * seed as f64, (0..40).map(price));
        }
        world.sell("new", 0.0, (changed_from..40).map(|day| (day, 0.01))).run()
    };
    let unchanged = world(40);
    for day in [1, 2, 17, 31] {
        for (before, after) in unchanged.iter().zip(world(day)) {
            let until = |outcome: &Outcome| {
                let purchases = outcome.purchases.iter().filter(|nodes| nodes.date <= date(day));
                purchases.cloned().collect::<Vec<_>>()
            };
            assert!(!until(before).is_empty());
            assert_eq!(until(before), until(&after), "{} on day {day}", before.name);
            assert_ne!(before.purchases, after.purchases, "the change shows later");
        }
    }
}

#[test]
fn the_totals_are_those_worked_out_by_hand() {
    let prices = (0..=30).map(|day| (day, if day <= 10 { 0.1 } else { 0.4 }));
    let ours = World::new().sell("only", 0.125, prices).outcome("spotwright");

    let per_day = -(0.875f64).ln() * 24.0 / 730.0;
    let launch = |price: f64| 2.0 * price * 0.1 + 8.0 * POD_MOVE_COST;
    let churn = launch(0.1) + per_day * (10.0 * launch(0.1) + 20.0 * launch(0.4));
    let cost = 2.0 * 24.0 * (10.0 * 0.1 + 20.0 * 0.4) + churn;
    assert_close(ours.churn_cost_usd, churn);
    assert_close(ours.cost_usd, cost);
    assert_close(ours.work_per_dollar, 8.0 * 100.0 * 720.0 / cost);
    assert_close(ours.interruptions, 8.0 * 30.0 * per_day);
    assert_close(ours.node_launches, 2.0 + ours.node_interruptions);
    assert_eq!((ours.mean_nodes, ours.unplaced_pod_days), (2.0, 0.0));
}

fn risky_and_calm() -> World {
    let mut world = World::new();
    world.request.policy.objective = Objective::WorkPerDollar;
    world.sell("risky", 0.25, steady(0.10, 30)).sell("calm", 0.025, steady(0.11, 30))
}

#[test]
fn choosing_on_price_is_cheaper_and_interrupted_more() {
    let world = risky_and_calm();
    let (ours, rival) = (world.outcome("spotwright"), world.outcome("price-only"));
    assert_eq!(
        (bought(&ours), bought(&rival)),
        (vec![(date(1), "calm")], vec![(date(1), "risky")])
    );
    assert!(rival.cost_usd < ours.cost_usd && rival.interruptions > 10.0 * ours.interruptions);
}

#[test]
fn spotwright_loses_when_the_bands_that_it_plans_on_are_wrong() {
    let mut world = risky_and_calm();
    world.actual_risk = Some(World::new().sell("risky", 0.025, []).sell("calm", 0.25, []).market);
    assert!(world.outcome("spotwright").interruptions > world.outcome("price-only").interruptions);
}

#[test]
fn a_pool_with_no_band_is_interrupted_as_the_average_one() {
    let mut world = risky_and_calm();
    world.market.instance_types[0].offerings[0].risk = None;
    let (ours, rival) = (world.outcome("spotwright"), world.outcome("price-only"));
    assert_close(rival.interruptions, ours.interruptions);
    assert_eq!((ours.assumed_risk_share, rival.assumed_risk_share), (0.0, 1.0));
}

#[test]
fn a_review_keeps_the_nodes_that_it_still_wants_until_they_expire() {
    let world = World { review_days: 1, ..World::new() }.sell("only", 0.0, steady(0.1, 61));
    let launches = [1, 31, 61].map(|day| (date(day), "only"));
    assert_eq!(bought(&world.outcome("price-only")), launches);
}

#[test]
fn only_the_rival_chases_a_dip_of_one_day() {
    let dip = (0..=9).map(|day| (day, if day == 5 { 0.09 } else { 0.2 }));
    let world = World { review_days: 1, ..World::new() };
    let world = world.sell("steady", 0.0, steady(0.1, 9)).sell("dips", 0.0, dip);
    assert_eq!(bought(&world.outcome("spotwright")), [(date(1), "steady")]);
    let chased = [(date(1), "steady"), (date(6), "dips"), (date(7), "steady")];
    assert_eq!(bought(&world.outcome("price-only")), chased);
}

#[test]
fn a_type_that_left_the_series_is_not_bought_again() {
    let world = World::new().sell("gone", 0.0, steady(0.1, 5)).sell("stays", 0.0, steady(0.2, 40));
    assert_eq!(bought(&world.outcome("spotwright")), [(date(1), "gone"), (date(31), "stays")]);
}

#[test]
fn on_demand_nodes_pay_the_recorded_list_price_and_are_never_interrupted() {
    let mut world = World::new().sell("only", 0.25, steady(0.1, 10));
    world.request.policy.capacity_types = vec![CapacityType::OnDemand];
    world.on_demand = Some(Prices::new([("ONLY".into(), vec![(date(0), 1.0), (date(6), 2.0)])]));
    let ours = world.outcome("spotwright");
    assert_close(ours.cost_usd - ours.churn_cost_usd, 2.0 * 24.0 * (5.0 + 5.0 * 2.0));
    assert_eq!((ours.interruptions, ours.on_demand_share), (0.0, 1.0));
}

fn recorded(world: World, name: &str, twice_a_day: &[u32]) -> World {
    let mut recording = Recording::default();
    recording.extend(NonZero::new(43_200).unwrap(), twice_a_day);
    World { recordings: [((name.into(), ZoneId("a".into())), recording)].into(), ..world }
}

#[test]
fn a_recorded_fall_moves_its_share_of_the_nodes_to_the_next_choice() {
    let world = World::new().sell("probed", 0.0, steady(0.1, 4)).sell("other", 0.0, steady(0.2, 4));
    let ours = recorded(world, "probed", &[0, 4, 4, 4, 4, 4, 2, 4, 4, 4]).outcome("spotwright");
    assert_eq!(bought(&ours), [(date(1), "probed"), (date(3), "other")]);
    assert_eq!((ours.interruptions, ours.recorded_interruptions), (4.0, 4.0));
    assert_eq!((ours.node_interruptions, ours.recorded_share), (1.0, 0.75));
}

#[test]
fn pods_with_nowhere_to_go_do_no_work() {
    let world = World::new().sell("probed", 0.0, steady(0.1, 3));
    let ours = recorded(world, "probed", &[1, 1, 1, 0, 0, 0, 0]).outcome("spotwright");
    assert_eq!((ours.unplaced_pod_days, ours.work), (16.0, 8.0 * 100.0 * 24.0));
}

#[test]
fn a_pool_that_is_empty_at_launch_is_not_bought() {
    let world = World::new().sell("probed", 0.0, steady(0.1, 2)).sell("other", 0.0, steady(0.2, 2));
    let rival = recorded(world, "probed", &[0, 0, 0]).outcome("price-only");
    assert_eq!((bought(&rival), rival.interruptions), (vec![(date(1), "other")], 0.0));
}

#[test]
fn only_spotwright_gets_the_default_safety_rules() {
    let mut world = ["a", "b", "c", "d"]
        .into_iter()
        .zip([0.1, 0.11, 0.12, 0.13])
        .fold(World::new(), |world, (name, price)| world.sell(name, 0.0, steady(price, 2)));
    world.request.workloads[0].count = 36;
    let pools = |world: &World, name: &str| world.outcome(name).purchases.len();
    assert_eq!([pools(&world, "spotwright"), pools(&world, "price-only")], [3, 1]);
    assert_eq!(pools(&world, "cheapest"), 1);
    // A rule of the user's own binds every strategy that can follow it.
    world.request.policy.max_pool_share = 0.66;
    assert_eq!([pools(&world, "spotwright"), pools(&world, "price-only")], [2, 2]);

    world.request.workloads[0].count = 4;
    world.request.policy.max_pool_share = 1.0;
    let nodes = ["spotwright", "price-only"].map(|name| world.outcome(name).mean_nodes);
    assert_eq!(nodes, [2.0, 1.0]);
}

#[test]
fn the_unused_part_of_a_commitment_is_paid_for() {
    let mut world = World::new().sell("only", 0.0, steady(0.1, 10));
    world.on_demand = Some(Prices::new([("only".into(), vec![(date(0), 1.0)])]));
    let mut commitment = Commitment::default();
    (commitment.name, commitment.covers) = ("plan".into(), Coverage::Spend(UsdPerHour(5.0)));
    world.request.policy.commitments.push(commitment);
    let ours = world.outcome("spotwright");
    assert_close(ours.cost_usd - ours.churn_cost_usd, 5.0 * 24.0 * 10.0);
}
