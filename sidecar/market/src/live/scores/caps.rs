//! From scores to caps.
//!
//! A pool's answers bracket what it can supply: `good` is the most nodes that scored at least
//! [`GOOD_SCORE`], and `low` the fewest that scored less. The cap is `good`, so it is 0 when every
//! answer was low. With no answer, refused or never asked, there is no cap of ours.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};
use spotwright_optimizer::ZoneId;

use super::ledger::{Entry, TRUSTED_FOR};

/// AWS scores a request for a single type low; 3 is the best that most types reach.
const GOOD_SCORE: u8 = 3;

/// What the answers say of one pool.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct CapBounds {
    pub good: u32,
    pub low: Option<u32>,
    /// The score of one node, where that was asked.
    pub single_node: Option<u8>,
    /// The time of the oldest answer used; `None` with no answer.
    pub since: Option<DateTime<Utc>>,
}

impl CapBounds {
    /// From the entries of one type. Where answers contradict each other, the newer holds.
    pub fn of(entries: &[&Entry], zone: &ZoneId, now: DateTime<Utc>) -> Self {
        let mut answers: Vec<_> = (entries.iter())
            .filter_map(|e| Some((e.scored_at?, e.configuration.nodes, *e.scores.get(zone)?)))
            .filter(|(at, ..)| now - *at < TRUSTED_FOR)
            .collect();
        answers.sort_by_key(|(at, nodes, _)| (Reverse(*at), *nodes));
        let mut bounds = Self::default();
        for (at, nodes, score) in answers {
            if nodes == 1 {
                bounds.single_node = Some(score);
            }
            if !bounds.leaves_open(nodes) {
                continue;
            }
            if score >= GOOD_SCORE {
                bounds.good = nodes;
            } else {
                bounds.low = Some(nodes);
            }
            bounds.since = Some(at);
        }
        bounds
    }

    /// Whether the answers do not tell how `nodes` would score.
    pub fn leaves_open(&self, nodes: u32) -> bool {
        nodes > self.good && self.low.is_none_or(|low| nodes < low)
    }

    /// The pool's cap. One from `elsewhere` stands unless our own answers contradict it.
    pub fn cap(&self, elsewhere: Option<u32>) -> Option<u32> {
        match self.since {
            None => elsewhere,
            Some(_) => elsewhere.filter(|cap| self.leaves_open(*cap)).or(Some(self.good)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::samples::{REGION, hour};
    use crate::live::scores::ledger::{Configuration, Ledger};

    /// Answers are the hour, the nodes and the score.
    fn bounds(answers: &[(i64, u32, u8)]) -> CapBounds {
        let (mut ledger, zone) = (Ledger::default(), ZoneId("az1".into()));
        for &(at, nodes, score) in answers {
            let asked = Configuration { region: REGION.into(), instance_type: "a".into(), nodes };
            ledger.charge(&asked, hour(at));
            ledger.entry_mut(&asked).unwrap().accept([(zone.clone(), score)].into(), hour(at));
        }
        CapBounds::of(&ledger.of_type(REGION, "a"), &zone, hour(10))
    }

    #[test]
    fn the_cap_is_the_most_nodes_that_scored_well() {
        assert_eq!(bounds(&[(0, 10, 3), (1, 50, 1), (2, 30, 9), (3, 40, 2)]).cap(None), Some(30));
    }

    #[test]
    fn low_is_zero_and_unknown_is_none() {
        assert_eq!(bounds(&[(0, 1, 2)]).cap(None), Some(0));
        assert_eq!(bounds(&[]).cap(None), None);
    }

    #[test]
    fn the_newer_of_two_contradicting_answers_holds() {
        assert_eq!(bounds(&[(0, 30, 3), (0, 5, 3), (1, 10, 1)]).cap(None), Some(5));
        assert_eq!(bounds(&[(1, 30, 3), (0, 10, 1)]).cap(None), Some(30));
    }

    #[test]
    fn an_old_answer_no_longer_counts() {
        assert_eq!(bounds(&[(-62, 10, 3)]).cap(None), None);
    }

    #[test]
    fn a_published_cap_stands_unless_contradicted() {
        let own = bounds(&[(0, 10, 3), (0, 30, 1)]);
        assert_eq!([5, 20, 30].map(|cap| own.cap(Some(cap))), [Some(10), Some(20), Some(10)]);
    }
}
