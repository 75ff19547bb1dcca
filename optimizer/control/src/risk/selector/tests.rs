use chrono::TimeDelta;

use super::*;
use crate::referee::Action::{Migrate, Replicate, Throttle};

const DEFAULTS: Thresholds = Thresholds {
    replicate: Some(0.83),
    migrate: Some(0.7),
    throttle: Some(0.5),
    margin: 0.1,
    hold: Duration::from_hours(1),
};

/// One workload, whose every step is taken at once. No referee slows it down.
struct World {
    selector: ActionSelector,
    in_force: Vec<InForce>,
    now: DateTime<Utc>,
}

impl World {
    fn new(thresholds: Thresholds) -> Self {
        Self {
            selector: ActionSelector::new(thresholds),
            in_force: Vec::new(),
            now: DateTime::UNIX_EPOCH,
        }
    }

    /// A minute with these pods' risks. Returns each key that began (true) or ended.
    fn minute(&mut self, risks: &[Option<f64>]) -> Vec<(ActionKey, bool)> {
        self.now += TimeDelta::minutes(1);
        let workload = Arc::from("web");
        let uids: Vec<Arc<str>> = (0..risks.len()).map(|n| n.to_string().into()).collect();
        let pods =
            uids.iter().zip(risks).map(|(uid, &risk)| PodRisk { uid, workload: &workload, risk });
        let steps = self.selector.review(&pods.collect::<Vec<_>>(), &self.in_force, self.now);
        let change = |step| match step {
            Step::End(at, _) => (self.in_force[at].key.clone(), false),
            Step::Begin(at, action) => (ActionKey::new(action, &workload, &uids[at]), true),
        };
        let changes: Vec<_> = steps.into_iter().map(change).collect();
        for (key, began) in &changes {
            self.in_force.retain(|held| held.key != *key);
            self.in_force.extend(began.then(|| InForce { key: key.clone(), since: self.now }));
        }
        changes
    }

    fn at(&mut self, risk: f64) -> Vec<(Action, bool)> {
        self.minute(&[Some(risk)]).into_iter().map(|(key, began)| (key.0, began)).collect()
    }
}

#[test]
fn each_action_begins_at_its_threshold_and_ends_a_margin_below() {
    let mut world = World::new(DEFAULTS);
    assert_eq!(world.at(0.49), []);
    assert_eq!(world.at(0.5), [(Throttle, true)]);
    assert_eq!(world.at(0.83), [(Replicate, true), (Migrate, true)]);
    assert_eq!(world.at(0.74), []);
    assert_eq!(world.at(0.72), [(Replicate, false)]);
    assert_eq!(world.at(0.39), [(Throttle, false), (Migrate, false)]);
}

#[test]
fn an_unknown_risk_changes_nothing_and_a_pod_that_is_gone_ends_its_actions() {
    let mut world = World::new(DEFAULTS);
    world.at(0.9);
    assert_eq!(world.minute(&[None]), []);
    assert_eq!(world.minute(&[]).len(), 3);
    assert!(world.in_force.is_empty());
}

#[test]
fn an_action_that_has_expired_returns_only_after_the_risk_has_passed() {
    let mut world = World::new(DEFAULTS);
    let changes: Vec<_> = (0..200).flat_map(|_| world.at(0.6)).collect();
    assert_eq!(changes, [(Throttle, true), (Throttle, false)]);
    assert_eq!(world.at(0.1), []);
    assert_eq!(world.at(0.6), [(Throttle, true)]);
}

#[test]
fn a_throttle_that_hides_its_own_risk_does_not_cycle() {
    let mut world = World::new(DEFAULTS);
    let mut changes = 0;
    for _ in 0..60 {
        changes += world.at(if world.in_force.is_empty() { 0.6 } else { 0.1 }).len();
    }
    assert_eq!(changes, 2);
}

#[test]
fn a_new_leader_keeps_what_is_in_force_unless_it_is_turned_off() {
    let mut world = World::new(DEFAULTS);
    world.at(0.9);
    world.selector = ActionSelector::new(Thresholds { throttle: None, ..DEFAULTS });
    assert_eq!(world.at(0.75), [(Throttle, false)]);
}

/// How often the most restless key changes under noise of this size around any threshold or release point.
fn most_changes(seed: u64, margin: f64, noise: f64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new(Thresholds { margin, hold: Duration::MAX, ..DEFAULTS });
    let edges = [0.83, 0.7, 0.5, 0.83 - margin, 0.7 - margin, 0.5 - margin];
    let levels: Vec<_> = (0..random.usize(1..4)).map(|_| edges[random.usize(..6)]).collect();
    world.minute(&vec![Some(random.f64()); levels.len()]);
    let mut changes = HashMap::<ActionKey, usize>::new();
    for _ in 0..100 {
        if random.u8(..20) == 0 {
            world.selector = ActionSelector::new(world.selector.thresholds);
        }
        let noisy = levels.iter().map(|level| Some(level + noise * (2.0 * random.f64() - 1.0)));
        for (key, _) in world.minute(&noisy.collect::<Vec<_>>()) {
            *changes.entry(key).or_default() += 1;
        }
    }
    changes.into_values().max().unwrap_or(0)
}

#[test]
fn noise_around_a_threshold_flips_no_action_even_as_leaders_change() {
    for seed in 0..500 {
        assert!(most_changes(seed, 0.1, 0.049) <= 1, "seed {seed}");
    }
    assert!(most_changes(0, 0.0, 0.049) > 10, "without a margin the same noise does");
}
