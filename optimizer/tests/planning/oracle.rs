//! Whole clusters against an oracle that tries every set of nodes to delete and every place for every pod.
//!
//! It shares nothing with the planner. It knows fit, caps, zone spread, host anti-affinity, on-demand selectors,
//! the pool share, keeping replicas apart, pinned and movable nodes, and a Savings Plan.

use fastrand::Rng;
use spotwright_optimizer::*;

use crate::fixture::*;
use crate::property::{Case, Verdict, ensure, for_all, stop_after};
use crate::random::{one_in, pick};

#[derive(Clone)]
struct Node<'a> {
    sold: &'a InstanceType,
    offering: &'a Offering,
    /// By workload.
    stays: Vec<u32>,
    added: Vec<u32>,
}

impl Node<'_> {
    fn pods(&self, workload: usize) -> u32 {
        self.stays[workload] + self.added[workload]
    }

    fn is_spot(&self) -> bool {
        self.offering.capacity_type == CapacityType::Spot
    }
}

struct Oracle<'a> {
    case: &'a Case,
    nodes: Vec<Node<'a>>,
    evictions: f64,
    least: f64,
}

impl<'a> Oracle<'a> {
    fn paid(&self) -> f64 {
        let sum = |spot| {
            self.nodes
                .iter()
                .filter(|n| n.is_spot() == spot)
                .map(|n| n.offering.price.0)
                .sum::<f64>()
        };
        let on_demand = match self.case.request.policy.commitments[..] {
            [Commitment { covers: Coverage::Spend(spend), rate: Rate::Off(off), .. }] => {
                spend.0 + (sum(false) - spend.0 / (1.0 - off)).max(0.0)
            }
            _ => sum(false),
        };
        sum(true) + on_demand + self.evictions
    }

    fn takes(&self, node: &Node, at: usize) -> bool {
        let workloads = &self.case.request.workloads;
        let used = |of: fn(&Resources) -> u64| {
            let held = workloads
                .iter()
                .enumerate()
                .map(|(i, w)| of(&w.pod.requests) * u64::from(node.pods(i)));
            held.sum::<u64>() + of(&workloads[at].pod.requests) <= of(&node.sold.kubelet.capacity)
        };
        let pod = &workloads[at].pod;
        used(|r| r.cpu.0)
            && used(|r| r.memory.0)
            && (pod.anti_affinity.is_empty() || node.pods(at) == 0)
            && (pod.node_selectors.is_empty() || !node.is_spot())
    }

    /// The rules that bind where a pod was added.
    fn keeps_rules(&self) -> bool {
        let Request { workloads, policy, .. } = &self.case.request;
        let count = |at: usize, wanted: &dyn Fn(&Node) -> bool| {
            self.nodes.iter().filter(|node| wanted(node)).map(|node| node.pods(at)).sum::<u32>()
        };
        let all = |wanted: &dyn Fn(&Node) -> bool| {
            (0..workloads.len()).map(|at| count(at, wanted)).sum::<u32>()
        };
        let share = (policy.max_pool_share * f64::from(all(&|_| true))).ceil() as u32;
        self.nodes.iter().all(|node| {
            (0..workloads.len()).filter(|at| node.added[*at] > 0).all(|at| {
                let in_zone = |zone: &ZoneId| count(at, &|other| other.offering.zone == *zone);
                let least =
                    self.case.market.zones.iter().map(|zone| in_zone(&zone.id)).min().unwrap();
                let is_whole = node.pods(at) > 1 && node.pods(at) == count(at, &|_| true);
                workloads[at]
                    .pod
                    .spread
                    .iter()
                    .all(|rule| in_zone(&node.offering.zone) - least <= rule.max_skew)
                    && !(node.is_spot() && is_whole && policy.spread_replicas == Some(true))
                    && !(node.is_spot()
                        && all(&|other| std::ptr::eq(other.offering, node.offering)) > share)
            })
        })
    }

    fn place(&mut self, waiting: &[usize]) {
        if self.paid() >= self.least {
            return;
        }
        let Some((&at, rest)) = waiting.split_first() else {
            self.least = if self.keeps_rules() { self.paid() } else { self.least };
            return;
        };
        for node in 0..self.nodes.len() {
            if self.takes(&self.nodes[node], at) {
                self.nodes[node].added[at] += 1;
                self.place(rest);
                self.nodes[node].added[at] -= 1;
            }
        }
        let none = vec![0; self.case.request.workloads.len()];
        for sold in &self.case.market.instance_types {
            for offering in &sold.offerings {
                let mut node = Node { sold, offering, stays: none.clone(), added: none.clone() };
                let bought = self
                    .nodes
                    .iter()
                    .filter(|other| std::ptr::eq(other.offering, offering))
                    .count();
                if offering.cap.is_none_or(|cap| bought < cap as usize) && self.takes(&node, at) {
                    node.added[at] = 1;
                    self.nodes.push(node);
                    self.place(rest);
                    self.nodes.pop();
                }
            }
        }
    }
}

/// The least that can be paid in all, evictions included.
fn least_paid(case @ Case { market, request }: &Case) -> f64 {
    let mut oracle = Oracle { case, nodes: Vec::new(), evictions: 0.0, least: f64::INFINITY };
    for deleted in 0..1usize << request.running_nodes.len() {
        let (mut waiting, mut is_allowed) = (Vec::new(), true);
        (oracle.nodes, oracle.evictions) = (Vec::new(), 0.0);
        for (at, running) in request.running_nodes.iter().enumerate() {
            let sold = market.instance_type(&running.labels[label::INSTANCE_TYPE]).unwrap();
            let is_its = |o: &&Offering| {
                node_labels(sold, o).iter().all(|(key, value)| running.labels[key] == *value)
            };
            let count =
                |w: &Workload| running.pods.iter().filter(|p| p.id == w.id).map(|p| p.count).sum();
            let stays: Vec<u32> = request.workloads.iter().map(count).collect();
            if deleted >> at & 1 == 1 {
                is_allowed &= running.movable;
                waiting.extend(
                    stays.iter().enumerate().flat_map(|(at, pods)| vec![at; *pods as usize]),
                );
            } else {
                let offering = sold.offerings.iter().find(is_its).unwrap();
                oracle.nodes.push(Node { sold, offering, added: vec![0; stays.len()], stays });
            }
        }
        oracle.evictions = waiting.len() as f64 * request.policy.move_cost.0;
        waiting.extend(
            request.workloads.iter().enumerate().flat_map(|(at, w)| vec![at; w.count as usize]),
        );
        if is_allowed {
            oracle.place(&waiting);
        }
    }
    oracle.least
}

fn cluster(rng: &mut Rng) -> Case {
    let types = [(2, 8), (4, 8), (8, 32)].map(|(vcpus, gib)| {
        let list = (vcpus * 30 + gib * 4) as f64 / 1e3;
        ZONES.iter().fold(machine(&format!("m{vcpus}.large"), vcpus, gib, 100.0), |t, zone| {
            let t = if vcpus == 4 { t.on_demand(zone, list) } else { t };
            if one_in(rng, 3) {
                t
            } else {
                t.spot(zone, list * (0.3 + 0.4 * rng.f64())).cap(Some(rng.u32(1..4)))
            }
        })
    });
    let workloads = (0..3).map(|at| {
        let id = format!("w{at}");
        pods(&id, rng.u32(..3), pick(rng, &[500, 1000, 1500, 3000]), pick(rng, &[1024, 3072, 6144]))
            .tap(|w| {
                w.pod.spread.extend(
                    (rng.f64() < 0.6).then(|| spread(&id, label::ZONE, pick(rng, &[1, 1, 2]))),
                );
                w.pod.anti_affinity.extend(one_in(rng, 4).then(|| term(&id, label::HOSTNAME)));
                w.pod
                    .node_selectors
                    .extend(one_in(rng, 4).then(|| select(is(label::CAPACITY_TYPE, "on-demand"))));
            })
    });
    let mut request = request(workloads.collect::<Vec<_>>());
    for at in 0..rng.u32(..3) {
        let (sold, resident) =
            (&types[rng.usize(1..3)], pick(rng, &request.workloads).tap(|w| w.count = 1));
        let Some(offering) = rng.choice(0..sold.offerings.len()) else { continue };
        let node = running(&format!("node-{at}"), sold, offering, vec![resident]);
        request.running_nodes.push(node.tap(|node| node.movable = rng.bool()));
    }
    let policy = &mut request.policy;
    (policy.objective, policy.move_cost) =
        (Objective::Cost, UsdPerHour(pick(rng, &[0.0002, 0.02])));
    (policy.max_pool_share, policy.spread_replicas) = (pick(rng, &[1.0, 0.5]), Some(rng.bool()));
    let spend = Coverage::Spend(UsdPerHour(0.25 * rng.f64()));
    policy.commitments.extend(one_in(rng, 3).then(|| commitment("plan", spend, 0.3)));
    Case { market: market(types), request }
}

/// How much more than the optimum the plan pays, as a share. Its gap must admit that.
fn excess(case @ Case { market, request }: &Case, plan: &Plan) -> Result<f64, String> {
    let moved: u32 = plan.moves.iter().map(|pods| pods.count).sum();
    let paid =
        plan.running_cost.0 + plan.totals.bill().0 + f64::from(moved) * request.policy.move_cost.0;
    let pinned = request.clone().tap(|r| {
        r.running_nodes.retain(|node| !node.movable);
        r.workloads.clear();
    });
    let at_stake = paid - solve(market, &pinned).running_cost.0;
    let least = least_paid(case);
    let figures = || format!("pays {paid} with a gap of {}, and the optimum {least}", plan.gap);
    ensure(unplaced(plan) == 0, || format!("unplaced: {:?}", plan.unplaced))?;
    ensure(paid >= least - 1e-9, || format!("better than possible: {}", figures()))?;
    ensure(paid - plan.gap * at_stake <= least + 1e-6, || format!("false bound: {}", figures()))?;
    Ok(if paid > least { paid / least - 1.0 } else { 0.0 })
}

#[test]
fn no_plan_of_a_whole_cluster_beats_the_bound_and_nearly_all_are_optimal() {
    let excesses = std::cell::RefCell::new(Vec::new());
    for_all(200, cluster, |case| -> Verdict {
        excesses.borrow_mut().push(excess(case, &case.plan()?)?);
        Ok(())
    });
    let excesses = excesses.into_inner();
    let missed: Vec<_> = excesses.iter().filter(|excess| **excess > 0.02).collect();
    assert!(missed.len() * 50 <= excesses.len(), "over 2% above the optimum: {missed:?}");
}

#[test]
fn the_bound_holds_when_the_search_is_cut_short() {
    for_all(150, cluster, |case| {
        [0, 5, 60].into_iter().try_for_each(|calls| {
            let plan =
                plan(&case.market, &case.request, &stop_after(calls)).map_err(|e| e.to_string())?;
            excess(case, &plan).map(drop)
        })
    });
}
