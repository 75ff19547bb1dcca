//! Asks one question of every pod in a cluster, and only once of replicas that share a [`Pod`].

use crate::Pod;

const SLOTS: usize = 1024;

/// A test, with the last answer for each of some addresses.
pub(super) struct Memo<'p, F> {
    test: F,
    answers: [Option<(&'p Pod, bool)>; SLOTS],
}

impl<'p, F: Fn(&Pod) -> bool> Memo<'p, F> {
    pub fn new(test: F) -> Self {
        Self { test, answers: [None; SLOTS] }
    }

    /// How many of `pods` pass.
    pub fn count(&mut self, pods: impl Iterator<Item = &'p Pod>) -> u32 {
        let passes = |pod: &'p Pod| {
            let slot = &mut self.answers[std::ptr::from_ref(pod).addr() / size_of::<Pod>() % SLOTS];
            slot.take_if(|(known, _)| !std::ptr::eq(*known, pod));
            u32::from(slot.get_or_insert_with(|| (pod, (self.test)(pod))).1)
        };
        pods.map(passes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pods_that_share_a_slot_get_their_own_answers() {
        let pods = Vec::from_iter(
            (0..3 * SLOTS as i32).map(|priority| Pod { priority, ..Pod::default() }),
        );
        let mut memo = Memo::new(|pod: &Pod| pod.priority % 3 == 0);
        assert_eq!(
            memo.count(pods.iter().flat_map(|pod| [pod, pod]).chain(&pods)),
            3 * SLOTS as u32
        );
    }
}
