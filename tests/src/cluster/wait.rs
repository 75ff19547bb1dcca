//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// Long enough for a loaded two-core machine. A wait that succeeds ends early.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Polls `probe` until it gives a value, and panics with `what` once `limit` has passed.
#[track_caller]
pub fn wait_for<T>(what: &str, limit: Duration, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        let waited = started.elapsed();
        assert!(waited < limit, "waited {limit:?} in vain for {what}");
        sleep((waited / 10).clamp(Duration::from_millis(100), Duration::from_secs(1)));
    }
}

/// Polls until `done`, and panics with `what` after three minutes.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    wait_for(what, PATIENCE, || done().then_some(()));
}
