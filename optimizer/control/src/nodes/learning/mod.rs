//! Interruptions, failed launches and undone plans, and how they change the next plan.
//!
//! [`History`] holds dated facts and nothing derived, so each policy can let them fade at its own
//! pace, and a restart loses nothing.

mod closure;
mod history;
mod observer;
mod offering_health;

pub use closure::Closure;
pub use history::{History, Loss, Setback, SetbackKind, Unreadable};
pub use observer::{LifecycleEvent, LifecycleObserver};
pub use offering_health::OfferingHealth;
pub(super) use offering_health::UNUSABLE_RISK;
