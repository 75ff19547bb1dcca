//! What a plan gains, in dollars and in work per dollar.

use std::fmt;
use std::time::Duration;

use spotwright_optimizer::{Comparison, Objective, Plan, Strategy, plan_with};

use super::context::ReconcileContext;
use super::provisioning::{Decision, Outcome};

/// The comparison is made after the claims are out, but the next round waits for it.
const MODEL_TIMEOUT: Duration = Duration::from_millis(500);

pub fn rounded(value: f64, decimals: i32) -> f64 {
    let scale = 10f64.powi(decimals);
    Some((value * scale).round() / scale).filter(|value| value.is_finite()).unwrap_or(0.0)
}

/// A plan against what it stands in for: the model of Karpenter's choice, or the nodes that it replaces.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gain {
    /// Dollars an hour by which the bill is lower. It is negative where speed is paid for.
    pub saving: f64,
    /// The ratio of the two, unless the plan has no new nodes.
    pub work_per_dollar: Option<f64>,
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match rounded(self.saving, 4) {
            saving if saving > 0.0 => write!(f, "saves ${saving:.4} an hour")?,
            saving if saving < 0.0 => write!(f, "costs ${:.4} an hour more", -saving)?,
            _ => f.write_str("costs the same")?,
        }
        self.percent().map_or(Ok(()), |percent| write!(f, ", with {percent:+}% work per dollar"))
    }
}

impl Gain {
    pub fn percent(self) -> Option<f64> {
        self.work_per_dollar.map(|ratio| rounded((ratio - 1.0) * 100.0, 1))
    }
}

/// The plan against the optimizer's model of Karpenter, for the same pods. `None` where the model's cost is in doubt.
///
/// Work is counted as the objective counts it, so a plan that pays for lower risk or a preference gets the credit.
pub fn gain_over_karpenter(context: &ReconcileContext, decision: &Decision) -> Option<Gain> {
    let Decision { market, assignment, .. } = decision;
    // Karpenter would not have bought for the pods of other nodes.
    if assignment.plan.nodes.is_empty()
        || decision.outcome == Outcome::OverBudget
        || !decision.room_for().is_empty()
    {
        return None;
    }
    let stop = (context.timer)(MODEL_TIMEOUT);
    let model = plan_with(market, &assignment.request, Strategy::KarpenterModel, &stop);
    let model = model.ok().filter(Comparison::is_reliable)?.plan;
    let (ours, theirs) = (&assignment.plan.totals, &model.totals);
    let gain = if matches!(model.objective, Objective::Auto | Objective::WorkPerDollar) {
        assignment.plan.objective_value / model.objective_value
    } else if ours.gpu_work > 0.0 {
        ours.gpu_work_per_dollar / theirs.gpu_work_per_dollar
    } else {
        ours.work_per_dollar / theirs.work_per_dollar
    };
    let unplaced = |plan: &Plan| plan.unplaced.iter().map(|pods| pods.count).sum::<u32>();
    (gain.is_finite() && unplaced(&model) == unplaced(&assignment.plan))
        .then_some(Gain { saving: theirs.bill().0 - ours.bill().0, work_per_dollar: Some(gain) })
}
