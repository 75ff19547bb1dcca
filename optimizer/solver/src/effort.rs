//! When to stop. The solver counts its own steps, so that only the caller's `stop` can make two runs differ.

use std::cell::Cell;

pub struct Effort<'a> {
    stop: &'a dyn Fn() -> bool,
    stopped: Cell<bool>,
    /// In steps of roughly a nanosecond.
    spent: Cell<u64>,
}

impl<'a> Effort<'a> {
    pub fn new(stop: &'a dyn Fn() -> bool) -> Self {
        Self { stop, stopped: Cell::new(false), spent: Cell::new(0) }
    }

    /// Asks the caller. Once it has said stop, the answer stays.
    pub fn must_stop(&self) -> bool {
        if !self.stopped.get() && (self.stop)() {
            self.stopped.set(true);
        }
        self.stopped.get()
    }

    /// Whether any search was cut short.
    pub fn was_stopped(&self) -> bool {
        self.stopped.get()
    }

    pub fn spend(&self, steps: usize) {
        self.spent.set(self.spent.get().saturating_add(steps as u64));
    }

    /// A limit that is reached after `steps` more.
    pub fn allow(&self, steps: u64) -> Allowance<'_> {
        Allowance { effort: self, until: self.spent.get().saturating_add(steps) }
    }
}

/// A share of the effort.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    pub effort: &'a Effort<'a>,
    until: u64,
}

impl Allowance<'_> {
    pub fn is_spent(&self) -> bool {
        self.effort.spent.get() >= self.until || self.effort.must_stop()
    }

    pub fn spend(&self, steps: usize) {
        self.effort.spend(steps);
    }
}
