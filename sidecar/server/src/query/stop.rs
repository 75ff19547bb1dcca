//! When the searches for an answer must end.

use std::time::{Duration, Instant};

use crate::failure::Failure;

/// What ends a search, beside the question's own timeout.
#[derive(Clone, Copy)]
pub struct Stop<'a> {
    /// True once the caller can wait no longer, and is to get the best answer so far.
    pub out_of_time: &'a dyn Fn() -> bool,
    /// True once nobody waits for the answer.
    pub abandoned: &'a dyn Fn() -> bool,
}

impl<'a> Stop<'a> {
    pub const NEVER: Stop<'static> = Stop { out_of_time: &|| false, abandoned: &|| false };

    pub fn is_due(self) -> bool {
        (self.out_of_time)() || (self.abandoned)()
    }

    /// The optimizer's `stop` function for a search that starts now and may take `time`.
    ///
    /// An error once the call is abandoned: even a search that is stopped at once builds a whole plan first.
    pub fn within(self, time: Duration) -> Result<impl Fn() -> bool + 'a, Failure> {
        if (self.abandoned)() {
            return Err(Failure::failed("the call was cancelled"));
        }
        let end = Instant::now().checked_add(time);
        Ok(move || self.is_due() || end.is_some_and(|end| Instant::now() >= end))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_caller_that_leaves_stops_the_search_under_way_and_starts_no_other() {
        let left = Cell::new(false);
        let stop = Stop { abandoned: &|| left.get(), ..Stop::NEVER };
        let under_way = stop.within(Duration::MAX).unwrap();
        assert!(!under_way());
        left.set(true);
        assert!(under_way());
        assert!(stop.within(Duration::MAX).is_err());
    }

    #[test]
    fn a_caller_that_is_out_of_time_still_gets_each_search_s_first_plan() {
        let stop = Stop { out_of_time: &|| true, ..Stop::NEVER };
        assert!(stop.within(Duration::MAX).unwrap()());
    }
}
