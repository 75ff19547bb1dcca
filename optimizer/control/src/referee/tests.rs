use std::time::Duration;

use chrono::{DateTime, Utc};

use super::Action::*;
use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn at(seconds: u32) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + SECOND * seconds
}

fn on(action: Action, workload: &str) -> Proposal {
    Proposal { workloads: vec![workload.into()], ..Proposal::new(action, workload, "a reason") }
}

fn undo(proposal: Proposal) -> Proposal {
    Proposal { undo: true, ..proposal }
}

/// The verdict's name, after applying what is granted.
fn apply(referee: &mut Referee, proposal: Proposal, seconds: u32) -> &'static str {
    match referee.decide(proposal, at(seconds)) {
        Ok(id) => {
            referee.finish(id, Ok("done".into()), at(seconds));
            "granted"
        }
        Err(refusal) => refusal.name(),
    }
}

#[test]
fn a_replica_added_for_risk_is_not_scaled_away_until_it_is_undone() {
    let referee = &mut Referee::default();
    let replicate = Proposal { lasts: SECOND * 3600, ..on(Replicate, "web") };
    assert_eq!(apply(referee, replicate.clone(), 0), "granted");
    assert_eq!(apply(referee, on(ScaleDown, "web"), 1000), "conflict");
    assert_eq!(apply(referee, on(ScaleDown, "api"), 1000), "granted");
    assert_eq!(apply(referee, on(ScaleUp, "web"), 1000), "granted");
    assert_eq!(apply(referee, undo(replicate), 1001), "granted");
    assert_eq!(apply(referee, on(ScaleDown, "web"), 1002), "granted");
}

#[test]
fn a_higher_priority_waits_only_for_an_action_under_way_and_keeps_its_place() {
    let referee = &mut Referee::default();
    let id = referee.decide(on(ScaleDown, "web"), at(0)).unwrap();
    assert_eq!(apply(referee, on(Migrate, "web"), 1), "conflict");
    referee.finish(id, Ok("done".into()), at(2));
    assert_eq!(apply(referee, on(ScaleDown, "web"), 3), "conflict");
    assert_eq!(apply(referee, on(Migrate, "web"), 4), "granted");

    let log = referee.log().after(0);
    let conflicts = log.iter().filter(|entry| entry.kind == Kind::Conflict);
    assert_eq!(conflicts.map(|entry| entry.result).collect::<Vec<_>>(), ["lost", "lost", "won"]);
}

#[test]
fn an_action_is_neither_undone_nor_redone_within_the_dwell() {
    let referee = &mut Referee::default();
    let throttle = on(Throttle, "web");
    assert_eq!(apply(referee, throttle.clone(), 0), "granted");
    assert_eq!(apply(referee, undo(throttle.clone()), 299), "hysteresis");
    assert_eq!(apply(referee, undo(throttle.clone()), 300), "granted");
    assert_eq!(apply(referee, throttle.clone(), 599), "hysteresis");
    assert_eq!(apply(referee, throttle, 600), "granted");
}

#[test]
fn exactly_the_documented_pairs_conflict_over_a_workload_or_a_node() {
    let rivals = |action| match action {
        ScaleUp => vec![ReplaceNodes],
        LaunchAhead => vec![],
        Replicate => vec![ScaleDown, ReplaceNodes],
        Migrate | Throttle => vec![Resize, ScaleDown, ReplaceNodes],
        Resize => vec![Migrate, Throttle, ReplaceNodes],
        ScaleDown => vec![Replicate, Migrate, Throttle, ReplaceNodes],
        ReplaceNodes => vec![ScaleUp, Replicate, Migrate, Throttle, Resize, ScaleDown],
    };
    let on_node = |action, workload| Proposal { nodes: vec!["a".into()], ..on(action, workload) };
    for (first, second) in Action::ALL.into_iter().flat_map(|a| Action::ALL.map(|b| (a, b))) {
        let expected = rivals(first).contains(&second);
        assert_eq!(on(first, "web").conflicts_with(&on(second, "web")), expected);
        assert_eq!(on_node(first, "web").conflicts_with(&on_node(second, "api")), expected);
        assert!(!on_node(first, "web").conflicts_with(&on(second, "api")));
    }
}

#[test]
fn while_replaced_nodes_drain_their_workloads_may_only_grow() {
    let referee = &mut Referee::default();
    assert_eq!(apply(referee, on(ReplaceNodes, "web"), 0), "granted");
    assert_eq!(apply(referee, on(ScaleUp, "web"), 1), "granted");
    assert_eq!(apply(referee, on(Migrate, "web"), 119), "conflict");
    assert_eq!(apply(referee, on(Migrate, "web"), 120), "granted");
}

#[test]
fn an_earlier_leaders_action_binds_the_next() {
    let referee = &mut Referee::default();
    let throttle = Proposal { lasts: SECOND * 3600, ..on(Throttle, "web") };
    referee.restore(throttle.clone(), at(0));
    assert_eq!(apply(referee, undo(throttle), 100), "hysteresis");
    assert_eq!(apply(referee, on(ScaleDown, "web"), 1000), "conflict");
}

#[test]
fn an_action_that_failed_holds_nothing() {
    let referee = &mut Referee::default();
    let id = referee.decide(on(Throttle, "web"), at(0)).unwrap();
    referee.finish(id, Err("refused".into()), at(0));
    assert_eq!(apply(referee, on(ScaleDown, "web"), 1), "granted");
}

#[test]
fn the_switch_and_observe_mode_stop_every_action() {
    let referee = &mut Referee::default();
    for action in Action::ALL {
        let observed = Proposal { observing: true, ..on(action, "web") };
        assert_eq!(apply(referee, observed, 0), "observing");
    }
    referee.rules.paused = Some("by hand".into());
    for action in Action::ALL {
        assert_eq!(apply(referee, on(action, "web"), 0), "paused");
        assert_eq!(apply(referee, undo(on(action, "web")), 0), "paused");
    }
}

#[test]
fn the_log_is_bounded_and_one_agent_erases_no_others_entries() {
    let referee = &mut Referee::default();
    referee.observe(Agent::Risk, "web".into(), "é".repeat(100_000), at(0));
    for _ in 0..2 * ENTRIES_PER_AGENT {
        referee.observe(Agent::Scaling, "web".into(), "load".into(), at(0));
    }
    let log = referee.log().after(0);
    assert_eq!((log.len(), log[0].agent), (ENTRIES_PER_AGENT + 1, Agent::Risk));
    assert!(log[0].text.len() < 1000);
}

#[test]
fn noise_around_any_level_changes_a_latch_at_most_once() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (level, mut latch) = (0.6 + 0.2 * random.f64(), Latch { is_on: random.bool() });
        let mut changes = 0;
        for _ in 0..500 {
            let before = latch.is_on;
            let signal = level + 0.049 * (2.0 * random.f64() - 1.0);
            changes += u32::from(latch.update(signal, 0.7, 0.1) != before);
        }
        assert!(changes <= 1, "seed {seed}");
    }
}

struct Granted {
    proposal: Proposal,
    began: u32,
    /// When it stopped being applied or in force.
    ended: u32,
    applied: bool,
}

/// An hour of random proposals, some of which take a while, fail or are undone.
fn random_hour(seed: u64, rules: &Rules) -> Vec<Granted> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut referee = Referee { rules: rules.clone(), ..Referee::default() };
    let (mut granted, mut open) = (Vec::<Granted>::new(), Vec::<(u64, usize, u32)>::new());
    for now in 0..3600 {
        for (id, index, _) in open.extract_if(.., |(.., due)| *due <= now) {
            let (applied, proposal) = (random.u8(..5) > 0, granted[index].proposal.clone());
            referee.finish(
                id,
                if applied { Ok(String::new()) } else { Err(String::new()) },
                at(now),
            );
            let lasts = if applied { proposal.lasts.as_secs() as u32 } else { 0 };
            for earlier in granted.iter_mut().filter(|g| applied && proposal.undo && g.applied) {
                if (earlier.proposal.action, &earlier.proposal.subject)
                    == (proposal.action, &proposal.subject)
                {
                    earlier.ended = earlier.ended.min(now);
                }
            }
            (granted[index].ended, granted[index].applied) = (now + lasts, applied);
        }
        if random.bool() {
            let action = Action::ALL[random.usize(..Action::ALL.len())];
            let mut proposal = on(action, &format!("workload-{}", random.u8(..30)));
            proposal.nodes =
                (0..random.u8(..4)).map(|_| format!("node-{}", random.u8(..60))).collect();
            if matches!(action, Replicate | Throttle) {
                (proposal.undo, proposal.lasts) = (random.bool(), SECOND * random.u32(..600));
            }
            if let Ok(id) = referee.decide(proposal.clone(), at(now)) {
                open.push((id, granted.len(), now + random.u32(1..20)));
                granted.push(Granted { proposal, began: now, ended: u32::MAX, applied: false });
            }
        }
    }
    granted
}

fn tight() -> Rules {
    Rules {
        scalings_per_minute: 6,
        risk_actions_per_minute: 5,
        resizes_per_minute: 2,
        rebalances_per_minute: 2,
        max_evictions: 8,
        max_replaced_nodes: 5,
        ..Rules::default()
    }
}

#[test]
fn no_two_conflicting_actions_are_ever_in_force_together() {
    for seed in 0..10 {
        let granted = random_hour(seed, &tight());
        assert!(Action::ALL.iter().all(|a| granted.iter().any(|g| g.proposal.action == *a)));
        for (index, later) in granted.iter().enumerate() {
            for earlier in granted[..index].iter().filter(|g| g.ended > later.began) {
                assert!(
                    !earlier.proposal.conflicts_with(&later.proposal),
                    "seed {seed}: {} during {}",
                    later.proposal,
                    earlier.proposal
                );
            }
        }
    }
}

#[test]
fn every_budget_is_reached_and_none_is_exceeded() {
    let rules = tight();
    let granted: Vec<_> = (0..10).map(|seed| random_hour(seed, &rules)).collect();
    let peak = |window: u32, amount: &dyn Fn(&Proposal, &Proposal) -> usize| {
        let from = |all: &[Granted], first: &Granted| -> usize {
            let within =
                all.iter().filter(|g| (first.began..first.began + window).contains(&g.began));
            within.map(|g| amount(&first.proposal, &g.proposal)).sum()
        };
        let sums = granted.iter().flat_map(|all| all.iter().map(move |first| from(all, first)));
        sums.max().unwrap() as u32
    };
    for agent in Agent::ALL {
        assert_eq!(peak(60, &|_, p| (p.action.agent() == agent).into()), rules.per_minute(agent));
    }
    assert_eq!(peak(600, &|_, p| (p.action == Migrate).into()), rules.max_evictions);
    let alike =
        |first: &Proposal, p: &Proposal| p.action == Migrate && p.workloads == first.workloads;
    assert_eq!(peak(600, &|first, p| alike(first, p).into()), rules.max_evictions_per_workload);
    let nodes = |p: &Proposal| if p.action == ReplaceNodes { p.nodes.len() } else { 0 };
    assert_eq!(peak(600, &|_, p| nodes(p)), rules.max_replaced_nodes);
}
