//! Whether the load keeps rising and falling. What suits it now will then not suit it for long.

use std::collections::VecDeque;
use std::time::Duration;

use spotwright_core::time::{Time, since};

/// The load has turned once it is this share away from its last peak or trough.
const TURN: f64 = 0.04;
/// A load is restless after this many turns within [`MEMORY`]. A day's rise and fall makes two.
const RESTLESS_TURNS: usize = 3;
const MEMORY: Duration = Duration::from_mins(45);
/// Only the highest load of each such period counts, since evicted pods are missing until they are made anew.
const PERIOD: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(super) struct Swing {
    /// When the present period began, and its highest load.
    period: (Time, f64),
    is_falling: bool,
    /// The lowest load since it began to fall, or the highest since it began to rise.
    extreme: f64,
    turns: VecDeque<Time>,
}

impl Swing {
    pub fn note(&mut self, load: f64, now: Time) {
        let (began, highest) = self.period;
        if since(began, now) < PERIOD {
            self.period.1 = highest.max(load);
            return;
        }
        self.period = (now, load);
        let back = if self.is_falling { highest - self.extreme } else { self.extreme - highest };
        if back > TURN * self.extreme {
            (self.is_falling, self.extreme) = (!self.is_falling, highest);
            self.turns.push_back(now);
        } else if back < 0.0 {
            self.extreme = highest;
        }
        while self.turns.pop_front_if(|at| since(*at, now) > MEMORY).is_some() {}
    }

    pub fn is_restless(&self) -> bool {
        self.turns.len() >= RESTLESS_TURNS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minutes in which it is restless, of a load that is given by the second.
    fn restless_minutes(minutes: u64, load: impl Fn(u64) -> f64) -> Vec<u64> {
        let mut swing = Swing::default();
        let is_restless = |second: &u64| {
            swing.note(load(*second), Time::UNIX_EPOCH + Duration::from_secs(*second));
            swing.is_restless() && second.is_multiple_of(60)
        };
        (0..minutes * 60).filter(is_restless).map(|second| second / 60).collect()
    }

    #[test]
    fn steps_ramps_noise_and_evictions_are_no_restless_load() {
        let levels = |second: u64| [100.0, 250.0, 140.0, 60.0, 100.0][second as usize / 600];
        assert_eq!(restless_minutes(50, levels), [0; 0]);
        assert_eq!(restless_minutes(60, |second| 100.0 + second as f64), [0; 0]);
        assert_eq!(restless_minutes(60, |second| 100.0 + (second / 60 % 2 * 3) as f64), [0; 0]);
        assert_eq!(
            restless_minutes(60, |second| if second % 100 < 5 { 60.0 } else { 100.0 }),
            [0; 0]
        );
    }

    #[test]
    fn a_load_is_restless_from_its_third_turn_until_it_has_long_been_steady() {
        let swings =
            |second: u64| if second < 1200 && second / 300 % 2 == 1 { 120.0 } else { 100.0 };
        assert_eq!(restless_minutes(120, swings), Vec::from_iter(21..=55));
    }
}
