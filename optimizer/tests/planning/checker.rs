//! Each test starts from a sound plan and breaks one thing.

use spotwright_optimizer::{ViolationKind as Kind, *};

use crate::by_hand::*;
use crate::fixture::*;

struct Case {
    market: Market,
    request: Request,
    plan: Plan,
}

/// Four `web` pods on two spot nodes in zone a, and one `db` pod on demand in zone b. Each node is half full.
fn sound() -> Case {
    let m = machine("m.large", 4, 16, 100.0).spot("a", 0.1).on_demand("b", 0.3);
    let nodes = vec![group(&m, 0, 2, &[("web", 2)]), group(&m, 1, 1, &[("db", 1)])];
    Case {
        market: market([m, machine("fast.large", 4, 16, 150.0).spot("a", 0.2)]),
        request: request([pods("web", 4, 1000, 1024), pods("db", 1, 2000, 1024)]),
        plan: with(|plan: &mut Plan| plan.nodes = nodes),
    }
}

impl Case {
    fn web(&mut self) -> &mut Pod {
        &mut self.request.workloads[0].pod
    }

    fn db(&mut self) -> &mut Pod {
        &mut self.request.workloads[1].pod
    }

    fn m(&mut self) -> &mut InstanceType {
        &mut self.market.instance_types[0]
    }

    fn run(&mut self, offering: usize, pods: Vec<Workload>) -> &mut RunningNode {
        let node = running("old", self.m(), offering, pods);
        self.request.running_nodes.push(node);
        self.request.running_nodes.last_mut().unwrap()
    }

    fn move_db_to_running_node(&mut self) {
        self.plan.nodes.pop();
        let arrival = with(|p: &mut RunningPlacement| {
            (p.node, p.pods) = ("old".into(), placed(&[("db", 1)]))
        });
        self.plan.on_running_nodes.push(arrival);
    }

    fn pool(&mut self, edit: impl FnOnce(&mut NodePool)) {
        let pool = node_pool("main").tap(edit);
        self.plan.nodes.iter_mut().for_each(|group| join(group, &pool));
        self.request.node_pools.push(pool);
    }

    fn daemon(&mut self, daemon: Workload) {
        self.plan.nodes.iter_mut().for_each(|group| group.daemon_sets.push(daemon.id.clone()));
        self.request.daemon_sets.push(daemon);
    }

    fn commit_db(&mut self, covers: Coverage) {
        self.request.policy.commitments.push(commitment("plan", covers, 0.5));
        self.plan.nodes[1].commitment = Some("plan".into());
        self.plan.nodes[1].price = UsdPerHour(0.15);
    }

    fn kinds(&self) -> Vec<Kind> {
        let found = check(&self.market, &self.request, &self.plan).err().unwrap_or_default();
        found.iter().map(|v| v.kind).collect::<Vec<_>>().tap(Vec::dedup)
    }
}

fn edited(edit: impl FnOnce(&mut Case)) -> Case {
    sound().tap(edit).tap(|case| add_up(&mut case.plan, &case.request))
}

#[track_caller]
fn fails(kind: Kind, edit: impl FnOnce(&mut Case)) {
    assert_eq!(edited(edit).kinds(), [kind]);
}

#[track_caller]
fn passes(edit: impl FnOnce(&mut Case)) {
    assert_eq!(edited(edit).kinds(), []);
}

#[test]
fn a_violation_names_its_subject_and_the_figures() {
    let case = edited(|c| c.m().offerings[0].cap = Some(1));
    let found = check(&case.market, &case.request, &case.plan).unwrap_err();
    assert_eq!(found[0].to_string(), "spot m.large in id-a: has 2 nodes, but a cap of 1");
}

#[test]
fn every_pod_is_placed_once_or_listed_as_unplaced() {
    passes(|_| ());
    fails(Kind::PodCount, |c| c.request.workloads[0].count = 5);
    fails(Kind::PodCount, |c| c.request.workloads[0].count = 3);
    fails(Kind::PodCount, |c| c.plan.nodes[1].pods.extend(placed(&[("ghost", 1)])));
    fails(Kind::PodCount, |c| c.plan.nodes.push(group(&c.market.instance_types[0], 0, 1, &[])));
    passes(|c| {
        c.request.workloads[0].count = 5;
        c.plan.unplaced.push(with(|u: &mut Unplaced| {
            (u.workload, u.count, u.reason) = ("web".into(), 1, "caps".into())
        }));
    });
}

#[test]
fn offerings_are_for_sale_as_described() {
    assert!(
        edited(|c| c.plan.nodes[0].zone = ZoneId("id-c".into())).kinds().contains(&Kind::Offering)
    );
    fails(Kind::Offering, |c| c.plan.nodes[0].risk = 0.0);
    fails(Kind::Offering, |c| c.plan.nodes[0].cpu_score = 101.0);
}

#[test]
fn running_nodes_exist_and_take_pods() {
    let moved = |edit: fn(&mut RunningNode)| {
        move |c: &mut Case| {
            edit(c.run(1, vec![pods("other", 2, 1000, 0)]));
            c.move_db_to_running_node();
        }
    };
    passes(moved(|_| ()));
    fails(Kind::RunningNode, moved(|node| node.unschedulable = true));
    fails(Kind::Fit, moved(|node| node.daemons.push(pods("agent", 1, 1, 0))));
    assert!(edited(Case::move_db_to_running_node).kinds().contains(&Kind::RunningNode));
}

#[test]
fn labels_are_those_that_the_node_would_carry() {
    fails(Kind::Labels, |c| c.plan.nodes[0].labels.extend(labels([(label::ZONE, "b")])));
    fails(Kind::Labels, |c| c.plan.nodes[0].labels.retain(|key, _| key != FAMILY));
    fails(Kind::Labels, |c| c.plan.nodes[0].labels.extend(labels([("team", "x")])));
    let selected = |c: &mut Case| {
        c.web().node_selectors.push(select(is("team", "x")));
        c.plan.nodes[0].labels.extend(labels([("team", "x")]));
    };
    passes(selected);
    fails(Kind::Labels, |c| {
        selected(c);
        c.market.instance_types[1].labels.extend(labels([("team", "x")]));
    });
    fails(Kind::Labels, |c| {
        c.pool(|_| ());
        c.request.node_pools[0].taints.push(taint("hidden"));
    });
}

#[test]
fn the_policy_allows_the_type() {
    fails(Kind::Policy, |c| c.request.policy.include = vec!["c*".into()]);
    fails(Kind::Policy, |c| c.request.policy.exclude = vec!["m.*".into()]);
    fails(Kind::Policy, |c| c.request.policy.capacity_types = vec![CapacityType::Spot]);
    fails(Kind::Policy, |c| c.request.policy.architectures = vec!["arm64".into()]);
    fails(Kind::Policy, |c| c.m().burstable = true);
    passes(|c| {
        c.m().burstable = true;
        c.request.policy.architectures = vec!["arm64".into()];
        c.pool(|pool| pool.requirements = vec![is(label::ARCH, "amd64"), is(FAMILY, "m")]);
    });
}

#[test]
fn nodes_meet_their_node_pool() {
    let families = |least| {
        Requirement::new(FAMILY, Operator::Exists, [""; 0]).tap(|r| r.min_values = Some(least))
    };
    fails(Kind::NodePool, |c| c.request.node_pools.push(node_pool("main")));
    fails(Kind::NodePool, |c| c.pool(|pool| pool.requirements.push(is(label::ZONE, "a"))));
    passes(|c| c.pool(|pool| pool.requirements.push(families(2))));
    fails(Kind::NodePool, |c| c.pool(|pool| pool.requirements.push(families(3))));
}

#[test]
fn selectors_hold_under_old_label_names_too() {
    let old_zone = "failure-domain.beta.kubernetes.io/zone";
    fails(Kind::Selector, |c| c.web().node_selectors.push(select(is(label::ZONE, "b"))));
    passes(|c| c.web().node_selectors.push(select(is(old_zone, "a"))));
    fails(Kind::Selector, |c| {
        c.web().node_selectors.push(select(Requirement::new(old_zone, Operator::NotIn, ["a"])))
    });
}

#[test]
fn taints_are_tolerated() {
    fails(Kind::Taint, |c| c.pool(|pool| pool.taints.push(taint("gpu"))));
    passes(|c| {
        c.pool(|pool| {
            pool.taints.push(taint("gpu").tap(|t| t.effect = TaintEffect::PreferNoSchedule))
        })
    });
}

#[test]
fn allocatable_and_daemon_sets_are_stated_truly() {
    fails(Kind::Allocatable, |c| c.plan.nodes[0].allocatable.cpu = Millicores(5000));
    fails(Kind::Allocatable, |c| c.run(0, vec![]).allocatable.memory = Bytes::from_gib(15));
    fails(Kind::Allocatable, |c| c.request.daemon_sets.push(pods("agent", 0, 1, 1)));
}

#[test]
fn pods_fit_in_every_resource() {
    passes(|c| c.web().requests.cpu = Millicores(2000));
    fails(Kind::Fit, |c| c.web().requests.cpu = Millicores(2001));
    fails(Kind::Fit, |c| c.web().requests.memory = Bytes(u64::MAX));
    fails(Kind::Fit, |c| c.web().requests.ephemeral_storage = Bytes::from_gib(11));
    fails(Kind::Fit, |c| ask_for_gpus(&mut c.request.workloads[0], 1));
    fails(Kind::Fit, |c| c.daemon(pods("agent", 0, 2001, 0)));
    fails(Kind::Fit, |c| {
        c.web().requests = Resources::default();
        c.db().requests = Resources::default();
        c.daemon(pods("agent", 0, 3850, 0));
    });
    fails(Kind::Fit, |c| {
        c.m().kubelet.capacity.pods = Some(2);
        c.plan.nodes.iter_mut().for_each(|group| group.allocatable.pods = Some(2));
        c.daemon(pods("agent", 0, 0, 0));
    });
    fails(Kind::Fit, |c| {
        c.market.assumed_daemon_sets.insert("proxy".into(), Millicores(2001));
        c.plan.nodes.iter_mut().for_each(|group| group.daemon_sets.push("proxy".into()));
    });
}

#[test]
fn a_host_port_is_taken_once() {
    passes(|c| c.db().host_ports.push(port(80)));
    fails(Kind::HostPort, |c| c.web().host_ports.push(port(80)));
    fails(Kind::HostPort, |c| {
        c.db().host_ports.push(port(80));
        c.daemon(pods("agent", 0, 0, 0).tap(|d| d.pod.host_ports.push(port(80))));
    });
}

#[test]
fn annotations_hold() {
    passes(|c| c.web().hardware.min_cpu_score = Some("m".into()));
    fails(Kind::Annotation, |c| c.web().hardware.min_cpu_score = Some("fast".into()));
    passes(|c| c.db().hardware.max_interruption = Some(0.0));
    fails(Kind::Annotation, |c| c.web().hardware.max_interruption = Some(0.02));
    fails(Kind::Annotation, |c| c.web().hardware.max_spot_share = Some(0.99));
    passes(|c| {
        c.web().hardware.max_spot_share = Some(0.8);
        c.run(1, vec![pods("web", 1, 1000, 1024)]);
    });
    fails(Kind::Annotation, |c| {
        *c.m() = c.m().clone().gpus(1, 16);
        c.plan.nodes.iter_mut().for_each(|group| {
            group.allocatable.extended =
                c.market.instance_types[0].kubelet.capacity.extended.clone()
        });
        ask_for_gpus(&mut c.request.workloads[1], 1);
        c.db().hardware.min_gpu_memory = Some(Bytes::from_gib(24));
    });
}

#[test]
fn affinity_needs_company_or_one_domain() {
    fails(Kind::Affinity, |c| c.web().affinity.push(term("db", label::ZONE)));
    passes(|c| c.web().affinity.push(term("db", label::REGION)));
    passes(|c| c.web().affinity.push(term("web", label::ZONE)));
    fails(Kind::Affinity, |c| c.web().affinity.push(term("web", label::HOSTNAME)));
    fails(Kind::Affinity, |c| {
        c.web().affinity.push(term("web", label::ZONE));
        c.run(1, vec![pods("web", 1, 1000, 1024)]);
    });
}

#[test]
fn anti_affinity_holds_both_ways() {
    passes(|c| c.web().anti_affinity.push(term("db", label::ZONE)));
    passes(|c| c.db().anti_affinity.push(term("db", label::HOSTNAME)));
    passes(|c| {
        c.web().anti_affinity.push(term("web", label::HOSTNAME).tap(|t| t.preferred = true))
    });
    fails(Kind::AntiAffinity, |c| c.web().anti_affinity.push(term("web", label::HOSTNAME)));
    fails(Kind::AntiAffinity, |c| c.db().anti_affinity.push(term("web", label::REGION)));
    fails(Kind::AntiAffinity, |c| {
        c.run(
            0,
            vec![pods("shy", 1, 1, 1).tap(|w| w.pod.anti_affinity.push(term("web", label::ZONE)))],
        );
    });
}

#[test]
fn spread_counts_domains_as_the_scheduler_does() {
    fails(Kind::Spread, |c| c.web().spread.push(spread("web", label::ZONE, 3)));
    passes(|c| c.web().spread.push(spread("web", label::ZONE, 4)));
    fails(Kind::Spread, |c| c.web().spread.push(spread("web", label::HOSTNAME, 1)));
    fails(Kind::Spread, |c| c.web().spread.push(spread("web", "rack", 9)));
    passes(|c| {
        c.web().spread.push(spread("web", label::ZONE, 3));
        c.run(1, vec![pods("web", 1, 1000, 1024)]);
    });
    let in_zone_a = |edit: fn(&mut Spread)| {
        move |c: &mut Case| {
            c.web().node_selectors.push(select(is(label::ZONE, "a")));
            c.web().spread.push(spread("web", label::ZONE, 1).tap(edit));
        }
    };
    passes(in_zone_a(|_| ()));
    fails(Kind::Spread, in_zone_a(|s| s.ignore_node_affinity = true));
    fails(Kind::Spread, in_zone_a(|s| s.min_domains = Some(2)));
}

#[test]
fn measured_caps_count_running_nodes_and_assumed_ones_do_not() {
    let capped = |cap, assumed| {
        move |c: &mut Case| {
            (c.m().offerings[0].cap, c.plan.unknown_cap) = (cap, assumed);
            c.run(0, vec![]);
        }
    };
    passes(capped(Some(3), 0));
    fails(Kind::Cap, capped(Some(2), 10));
    passes(capped(None, 2));
    fails(Kind::Cap, capped(None, 1));
}

#[test]
fn pool_share_counts_running_pods() {
    passes(|c| c.request.policy.max_pool_share = 0.61);
    fails(Kind::PoolShare, |c| c.request.policy.max_pool_share = 0.6);
    fails(Kind::PoolShare, |c| {
        c.request.policy.max_pool_share = 0.8;
        c.run(0, vec![pods("other", 5, 1, 1)]);
    });
}

#[test]
fn limits_count_running_nodes() {
    passes(|c| c.pool(|pool| pool.limits.cpu = Some(Millicores(12_000))));
    fails(Kind::Limit, |c| c.pool(|pool| pool.limits.memory = Some(Bytes::from_gib(47))));
    fails(Kind::Limit, |c| {
        c.pool(|pool| pool.limits.nodes = Some(3));
        c.run(0, vec![]).labels.extend(labels([(label::NODE_POOL, "main")]));
    });
}

#[test]
fn a_commitment_covers_only_so_much() {
    passes(|c| c.commit_db(Coverage::Cpu(Millicores(4000))));
    fails(Kind::Commitment, |c| c.commit_db(Coverage::Cpu(Millicores(3999))));
    fails(Kind::Commitment, |c| c.commit_db(Coverage::Spend(UsdPerHour(0.14))));
    fails(Kind::Commitment, |c| {
        c.commit_db(Coverage::Nodes(1));
        c.run(1, vec![]);
    });
    fails(Kind::Commitment, |c| {
        c.commit_db(Coverage::Nodes(1));
        c.request.policy.commitments[0].zone = Some("a".into());
    });
}

#[test]
fn prices_hold_discounts_and_the_node_charge() {
    fails(Kind::Price, |c| c.plan.nodes[0].price = UsdPerHour(0.09));
    fails(Kind::Price, |c| c.plan.nodes[0].price = UsdPerHour(f64::MAX / 4.0));
    fails(Kind::Price, |c| c.request.policy.node_cost = UsdPerHour(0.01));
    fails(Kind::Price, |c| {
        c.request.policy.discounts.push(with(|d: &mut Discount| d.rate = Rate::Off(0.1)))
    });
}

#[test]
fn budgets_bind_unless_the_plan_says_that_it_is_over() {
    passes(|c| c.request.policy.budget = Some(UsdPerHour(0.5)));
    fails(Kind::Budget, |c| c.request.policy.budget = Some(UsdPerHour(0.49)));
    passes(|c| (c.request.policy.budget, c.plan.over_budget) = (Some(UsdPerHour(0.49)), true));
    fails(Kind::Budget, |c| {
        c.request.policy.namespace_budgets.extend([("default".into(), UsdPerHour(0.4))])
    });
    fails(Kind::Budget, |c| {
        c.request.policy.max_premium = Some(0.2);
        c.plan.cheapest = Some(with(|t: &mut Totals| t.cost = UsdPerHour(0.4)));
    });
}

#[test]
fn totals_add_up() {
    let edits: [fn(&mut Plan); 4] = [
        |plan| plan.totals.cost.0 *= 0.99,
        |plan| plan.totals.cost.0 = f64::NAN,
        |plan| plan.totals.nodes += 1,
        |plan| plan.workload_costs.clear(),
    ];
    for edit in edits {
        assert_eq!(edited(|_| ()).tap(|case| edit(&mut case.plan)).kinds(), [Kind::Totals]);
    }
}
