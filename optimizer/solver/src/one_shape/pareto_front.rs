//! The covers of one pod shape that trade price against work, for when a budget binds.
//!
//! No single weight need pick the best cover within a budget. But that cover is nearly the best at the weight
//! where the budget is about met, so it lies in that weight's core. This lists the core's covers that no
//! other beats on both the nodes' costs and the pods'.

use super::covering_knapsack::{Core, Cover, Item, Linear, MAX_STATES, Trail, undominated};

#[derive(Clone, Copy, Default)]
struct State {
    pods: u64,
    of_nodes: f64,
    of_pods: f64,
    /// The last `(item, pods)` taken, as an index into the trail.
    last: Option<u32>,
}

impl State {
    fn plus(self, item: &Item, pods: u64) -> Self {
        let of_pods = self.of_pods + item.per_pod * pods as f64;
        let of_nodes = self.of_nodes + item.fixed * pods.div_ceil(item.slots.into()) as f64;
        Self { pods: self.pods + pods, of_nodes, of_pods, ..self }
    }
}

/// A state, and the `(item, pods)` that it has just taken.
type Candidate = (State, Option<(usize, u64)>);

/// The undominated covers within `slack` of the linear bound whose nodes cost at most `budget`.
/// `None` once `visited` passes its limit.
pub(super) fn front(
    items: &[Item],
    linear: &Linear,
    pods: u32,
    slack: f64,
    budget: f64,
    visited: &mut usize,
) -> Option<Vec<Cover>> {
    let near = undominated(items, linear, slack, pods, |other, item| other.per_pod <= item.per_pod);
    let core = Core::new(items, &near, linear, pods, slack, false);
    let gain =
        |&(at, nodes): &(usize, u64)| (nodes as f64 * items[at].reduced(linear.marginal)).min(0.0);
    let mut gains_ahead: f64 = core.lots.iter().map(gain).sum();
    let rates = near.iter().map(|&at| items[at].fixed / f64::from(items[at].slots));
    let (least_per_pod, pods) = (rates.fold(f64::MAX, f64::min), u64::from(pods));

    let settled =
        core.settled.iter().fold(State::default(), |sum, &(at, n)| sum.plus(&items[at], n));
    let (mut states, mut trail) = (vec![settled], Trail::default());
    for lot in &core.lots {
        gains_ahead -= gain(lot);
        let grown = states.iter().filter(|state| state.pods < pods).map(|state| {
            let taken = items[lot.0].slots_in(lot.1).min(pods - state.pods);
            (state.plus(&items[lot.0], taken), Some((lot.0, taken)))
        });
        let is_hopeful = |(state, _): &Candidate| {
            let missing = (pods - state.pods) as f64;
            let to_come = (linear.marginal * missing + gains_ahead).max(0.0);
            state.of_nodes + least_per_pod * missing <= budget
                && state.of_nodes + state.of_pods + to_come
                    <= (linear.bound + slack) * (1.0 + 1e-12)
        };
        let mut candidates: Vec<Candidate> =
            states.iter().map(|state| (*state, None)).chain(grown).filter(is_hopeful).collect();
        candidates.sort_by_key(|(state, _)| {
            (state.pods, state.of_nodes.to_bits(), state.of_pods.to_bits())
        });
        candidates.dedup_by(|(next, _), (kept, _)| {
            next.pods == kept.pods && next.of_pods >= kept.of_pods * (1.0 - 1e-12)
        });
        states.clear();
        for (state, taken) in candidates {
            let last = taken.map_or(state.last, |taken| trail.push(state.last, taken));
            states.push(State { last, ..state });
        }
        *visited += states.len();
        if *visited > 2 * MAX_STATES {
            return None;
        }
    }
    let complete = states.iter().filter(|state| state.pods == pods);
    Some(complete.map(|state| trail.cover(state.last, &core, items)).collect())
}
