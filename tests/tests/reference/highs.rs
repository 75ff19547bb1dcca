//! HiGHS as a second opinion on a whole region, with rules that the reference answers lack.
//!
//! For one shape, with `n` nodes and `p` pods in each offering: `p ≤ slots × n`, `n ≤ cap`,
//! `p ≤ share` on spot, and `Σ p = pods`. A ratio `r` is the best exactly when the largest
//! `work − r × cost` is 0.

use std::fmt::Write;
use std::process::Command;

use spotwright_optimizer::{CapacityType, Market, NodeClass, Objective, Request, UsdPerHour, plan};
use spotwright_tests::paper::{self, Scenario};
use spotwright_tests::{Run, Scratch, tool};

/// The largest `work_weight × work − cost`.
fn best(market: &Market, request: &Request, work_weight: f64) -> f64 {
    let (pods, shape) = (request.workloads[0].count, &request.workloads[0].pod.requests);
    let share = (request.policy.max_pool_share * f64::from(pods)).ceil();
    let daemon_cpu: u64 = market.assumed_daemon_sets.values().map(|cpu| cpu.0).sum();
    let [mut goal, mut rows, mut bounds, mut integers, mut placed, mut cost] =
        [const { String::new() }; 6];
    let types = market.instance_types.iter().filter(|t| t.arch == "amd64" && !t.burstable);
    for (i, (t, o)) in types.flat_map(|t| t.offerings.iter().map(move |o| (t, o))).enumerate() {
        let room = t.allocatable(&NodeClass::default());
        let pod_slots =
            u64::from(room.pods.unwrap()).saturating_sub(market.assumed_daemon_sets.len() as u64);
        let by_cpu = room.cpu.0.saturating_sub(daemon_cpu) / shape.cpu.0;
        let slots = by_cpu.min(room.memory.0 / shape.memory.0).min(pod_slots);
        let cap = o.cap.unwrap_or(pods);
        if slots == 0 || cap == 0 {
            continue;
        }
        let work = work_weight
            * shape.cpu.vcpus()
            * t.scores.cpu.unwrap().value
            * (1.0 - o.planned_risk());
        let most = if o.capacity_type == CapacityType::Spot { share } else { pods.into() };
        writeln!(goal, " + {work} p{i} - {} n{i}", o.price.0).unwrap();
        writeln!(rows, " fit{i}: p{i} - {slots} n{i} <= 0").unwrap();
        writeln!(bounds, " n{i} <= {cap}\n p{i} <= {most}").unwrap();
        writeln!(integers, " n{i}").unwrap();
        writeln!(placed, " + p{i}").unwrap();
        writeln!(cost, " + {} n{i}", o.price.0).unwrap();
    }
    if let Some(budget) = request.policy.budget {
        writeln!(rows, " budget: {cost} <= {}", budget.0).unwrap();
    }

    let model = format!(
        "max\n goal: {goal}st\n{rows} placed: {placed} = {pods}\nbounds\n{bounds}general\n{integers}end\n"
    );
    let options = "mip_rel_gap = 0\nmip_abs_gap = 1e-7\nthreads = 1\n";
    let files = Scratch::with(&[("model.lp", &model), ("options", options)]);
    let mut highs = Command::new(tool("highs"));
    highs.words("--options_file options --model_file model.lp").current_dir(files.folder());
    let report = highs.run().stdout;
    let field =
        |name| report.lines().find_map(|line| line.trim().strip_prefix(name)).map(str::trim);
    assert_eq!(field("Status"), Some("Optimal"), "{report}");
    field("Primal bound").unwrap().parse().unwrap()
}

#[test]
fn highs_finds_no_better_mix_under_overhead_pool_share_and_budget() {
    let mut market = paper::made_up_ireland();
    // A third of the types keeps this test to seconds.
    market.instance_types = market.instance_types.into_iter().step_by(3).collect();
    for (pods, cpu, mem, share) in [(17, 7, 7, 1.0), (100, 1, 2, 0.25), (75, 3, 5, 0.5)] {
        let mut request = Scenario { pods, cpu, mem }.request();
        request.policy.max_pool_share = share;
        request.policy.objective = Objective::Cost;
        let cheapest = plan(&market, &request, &|| false).unwrap();
        let (ours, least) = (cheapest.totals.cost.0, -best(&market, &request, 0.0));
        assert!(
            least <= ours + 1e-5 && ours * (1.0 - cheapest.gap) <= least + 1e-5,
            "${ours}, not ${least}"
        );
        assert!(cheapest.gap <= 0.02);

        request.policy.objective = Objective::WorkPerDollar;
        for budget in [None, Some(UsdPerHour(ours * 1.0201))] {
            request.policy.budget = budget;
            let ours = plan(&market, &request, &|| false).unwrap();
            let surplus = best(&market, &request, 1.0 / (ours.objective_value * (1.0 + ours.gap)));
            assert!(surplus < 1e-5, "{pods} pods, budget {budget:?}: HiGHS gains ${surplus}");
            let slack = best(&market, &request, 1.0 / (ours.objective_value * 1.02));
            assert!(slack < 1e-5, "{pods} pods, budget {budget:?}: over 2% from the optimum");
            assert!(budget.is_some() || ours.gap == 0.0, "{pods} pods: gap {}", ours.gap);
        }
    }
}
