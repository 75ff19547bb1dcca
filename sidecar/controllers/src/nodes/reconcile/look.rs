//! Looks at the whole cluster on a thread of its own, so that no scale-up waits for it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use spotwright_control::nodes::rebalancing::{Keeper, Look, Pace, Proposed};
use spotwright_control::nodes::view::Findings;
use spotwright_control::nodes::{ReconcileContext, ResolvedPolicy};
use spotwright_core::Catalog;
use spotwright_core::time::Time;
use spotwright_optimizer::Error;

use super::Round;
use super::provision::new_order;
use crate::cpu_timer;

/// How much later than its timeout a solve may end when the look's thread gets too little CPU.
const MOST_DELAY: Duration = Duration::from_secs(5);

/// Nothing waits for a look, and one that is cut short finds poor waves. So its time is CPU time.
fn timer(timeout: Duration) -> Box<dyn Fn() -> bool> {
    cpu_timer(timeout, MOST_DELAY)
}

type Running = JoinHandle<Result<Look, Error>>;

/// One policy's looks.
#[derive(Default)]
pub(super) struct Looks {
    pub pace: Pace,
    /// With the generation of the policy that it is for, and when it began.
    running: Option<(Running, Option<i64>, Time)>,
    pub keeper: Keeper,
    pub findings: Option<Findings>,
}

impl Looks {
    /// Begins a look if one is due, and says whether it did.
    pub fn begin(&mut self, round: &Round, resolved: &ResolvedPolicy, may_steer: bool) -> bool {
        let Some(rules) = &resolved.settings.rebalancing else { return false };
        let ReconcileContext { cluster, policies, history, now, .. } = round.context;
        if self.running.is_some() || !self.pace.begin(rules.after, &round.fleet, now) {
            return false;
        }
        let (cluster, policies, history) = (cluster.clone(), policies.to_vec(), history.clone());
        let (market, fleet, mut own, count) = (
            round.market.clone(),
            round.forecast_pods.occupy(&round.fleet),
            resolved.clone(),
            self.pace.looks,
        );
        Arc::make_mut(&mut own.settings).steering &= may_steer;
        let look = thread::spawn(move || {
            let catalog = &Catalog::new(&market);
            let context = ReconcileContext {
                cluster: &cluster,
                policies: &policies,
                catalog,
                history: &history,
                timer,
                now,
            };
            Look::take(&context, &own, &fleet, count, &new_order().plan)
        });
        self.running = Some((look, resolved.policy.generation, now));
        true
    }

    /// Takes in a look that has ended. Returns its waves, if they have paid for long enough.
    pub fn end(
        &mut self,
        round: &Round,
        resolved: &ResolvedPolicy,
    ) -> Result<Vec<Proposed>, String> {
        let Some((look, generation, began)) = self.running.take_if(|(look, ..)| look.is_finished())
        else {
            return Ok(Vec::new());
        };
        let look = look
            .join()
            .map_err(|_| "internal error, please report it with the panic message above")?;
        let look = look.map_err(|error| error.to_string())?;
        self.keeper.looked(&look, began);
        let rules = resolved
            .settings
            .rebalancing
            .as_ref()
            .filter(|_| generation == resolved.policy.generation);
        let has_lasted = rules.is_some_and(|rules| {
            self.pace.end(&look, rules.after, self.keeper.is_restless(), round.context.now)
        });
        let Look { best_cost, mut waves, idle, .. } = look;
        self.findings = Some(Findings {
            at: began,
            best_cost,
            proposed: waves.iter().map(|own| own.wave.clone()).collect(),
            idle,
        });
        waves.retain(|_| has_lasted);
        Ok(waves)
    }
}
