//! Probes of how many spot nodes a pool could supply.

use std::collections::BTreeMap;
use std::num::NonZero;

use spotwright_optimizer::ZoneId;

const DAY_SECONDS: u64 = 86_400;

/// By instance type and zone.
pub type Recordings = BTreeMap<(String, ZoneId), Recording>;

/// One pool's availability, day by day. It repeats for as long as a replay lasts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recording {
    days: Vec<Day>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Day {
    at_start: u32,
    fewest: u32,
}

impl Recording {
    /// Appends the whole days of a trace of the nodes available every `gap_seconds`, and says how many there were.
    pub fn extend(&mut self, gap_seconds: NonZero<u32>, available: &[u32]) -> usize {
        // A trace opens with zeros until its first probe has launched, which says nothing of the pool.
        let launched = available.iter().position(|nodes| *nodes > 0).unwrap_or(0);
        let available = available.get(launched..).unwrap_or_default();
        let before = self.days.len();
        let gap = u64::from(gap_seconds.get());
        let tick = |day: u64| (day * DAY_SECONDS / gap) as usize;
        let whole_days = (0..).take_while(|_| gap <= DAY_SECONDS).map_while(|day| {
            // A day ends on the next one's first probe, so that no fall lies between two days.
            let probes = available.get(tick(day)..=tick(day + 1))?;
            Some(Day { at_start: *probes.first()?, fewest: *probes.iter().min()? })
        });
        self.days.extend(whole_days);
        self.days.len() - before
    }

    /// Whether a launch succeeds at the start of the replay's day number `day`.
    pub fn is_open(&self, day: u32) -> bool {
        self.day(day).is_none_or(|day| day.at_start > 0)
    }

    /// How many of `nodes` are taken back during that day.
    pub fn lost(&self, day: u32, nodes: u32) -> u32 {
        match self.day(day) {
            None => 0,
            Some(Day { at_start: 0, .. }) => nodes,
            Some(Day { at_start, fewest }) => {
                (u64::from(nodes) * u64::from(at_start - fewest)).div_ceil(at_start.into()) as u32
            }
        }
    }

    fn day(&self, day: u32) -> Option<Day> {
        self.days.get((day as usize).checked_rem(self.days.len())?).copied()
    }
}
