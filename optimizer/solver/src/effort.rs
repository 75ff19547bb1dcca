//! When to stop. The solver counts its own steps, so that only the caller's `stop` can make two runs differ.
//!
//! A step is roughly a nanosecond. The factors in calls of `spend` are the rough cost of each item of that work.

use std::cell::Cell;

/// How hard to search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quality {
    /// One greedy pass, to see whether everything has a place.
    Greedy,
    /// For figures that are only advice.
    Rough,
    Full,
}

impl Quality {
    pub fn lower(self) -> Self {
        if self == Self::Full { Self::Rough } else { Self::Greedy }
    }

    /// The gap at which a search over many shapes ends. A plan is meant to come within 2%, and this leaves a margin.
    pub fn tolerance(self) -> f64 {
        if self == Self::Full { 0.016 } else { 0.03 }
    }
}

pub struct Effort<'a> {
    stop: &'a dyn Fn() -> bool,
    stopped: Cell<bool>,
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

    /// A limit that is reached after `steps` more.
    pub fn allow(&self, steps: u64) -> Allowance<'_> {
        Allowance { effort: self, until: self.spent.get().saturating_add(steps) }
    }
}

/// A share of the effort.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    effort: &'a Effort<'a>,
    until: u64,
}

impl Allowance<'_> {
    pub fn is_spent(&self) -> bool {
        self.effort.spent.get() >= self.until || self.effort.must_stop()
    }

    /// The steps of every search so far.
    pub fn spent(&self) -> u64 {
        self.effort.spent.get()
    }

    pub fn spend(&self, steps: usize) {
        self.effort.spent.update(|spent| spent.saturating_add(steps as u64));
    }
}
