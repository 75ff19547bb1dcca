//! A timeout that a busy machine does not shorten.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// True once this thread has had `timeout` of CPU time, or once the clock is `most_delay` past that.
pub fn cpu_timer(timeout: Duration, most_delay: Duration) -> Box<dyn Fn() -> bool> {
    let (began, cpu) = (Instant::now(), ThreadTime::now());
    Box::new(move || {
        let late = began.elapsed().checked_sub(timeout);
        late.is_some_and(|late| late >= most_delay || cpu.elapsed() >= timeout)
    })
}
