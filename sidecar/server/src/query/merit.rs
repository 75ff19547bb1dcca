//! How good plans for one request are when they were made on different markets.
//!
//! Their objective values do not tell: one may leave out GPU pods, and under `auto` its scale follows the market.

use std::collections::HashMap;

use spotwright_optimizer::{Objective, Plan, Pod, Request, Workload, WorkloadCost};

/// The least share of a plan's merit that risk leaves, as in the optimizer.
const LEAST_CALM: f64 = 0.01;

/// Higher is better. Only ratios mean anything, and only between figures with the same `base`.
///
/// Each kind of pod counts by its share of the cost of `base`, in a geometric mean.
/// Pods that are not elastic are judged by the bill alone.
pub fn merit(request: &Request, plan: &Plan, base: &Plan) -> f64 {
    let (policy, totals) = (&request.policy, &plan.totals);
    let is_auto = policy.objective == Objective::Auto;
    let pays_for_speed = |own: &&Workload| !is_auto || own.elasticity(policy.prefer).is_some();
    let elastic = request.workloads.iter().filter(pays_for_speed);
    let elastic: HashMap<&str, &Pod> = elastic.map(|own| (own.id.as_str(), &own.pod)).collect();
    let pod = |id: &str, with_gpus: bool| {
        elastic.get(id).filter(|pod| (pod.requests.gpus() > 0) == with_gpus)
    };
    let [cpu_share, gpu_share] = [false, true].map(|with_gpus| {
        let own = base.workload_costs.iter().filter(|own| pod(&own.workload, with_gpus).is_some());
        own.map(|own| own.cost.0).sum::<f64>() / base.totals.cost.0.max(f64::MIN_POSITIVE)
    });
    let is_uniform =
        elastic.len() == request.workloads.len() && (cpu_share == 0.0 || gpu_share == 0.0);

    match policy.objective {
        Objective::Cost => totals.bill().0.recip(),
        Objective::WorkPerDollar if !is_uniform => {
            plan.objective_value.powf(cpu_share) * totals.gpu_work_per_dollar.powf(gpu_share)
        }
        Objective::Auto if !is_uniform => {
            let on_cpus = |own: &&WorkloadCost| pod(&own.workload, false).is_some();
            let cpu_work = plan.workload_costs.iter().filter(on_cpus).map(|own| own.work);
            let speed = cpu_work.sum::<f64>().powf(cpu_share) * totals.gpu_work.powf(gpu_share);
            let calm = 1.0 - policy.availability_weight * totals.pod_interruption_share;
            speed * calm.max(LEAST_CALM).powf(cpu_share + gpu_share) / totals.bill().0
        }
        _ => plan.objective_value,
    }
}
