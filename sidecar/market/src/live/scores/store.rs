//! Where the ledger of score requests is kept between runs.

use futures::future::BoxFuture;

/// Holds one JSON text of under 500 kB for every process that shares a score budget.
///
/// Errors are sentences for the log.
pub trait LedgerStore: Send + Sync {
    /// The stored text, or `None` if nothing was ever saved.
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, String>>;

    /// Replaces the text. Must fail if another process has written since this store last loaded
    /// or saved: that is what keeps two leaders from spending the same budget.
    fn save(&self, text: String) -> BoxFuture<'_, Result<(), String>>;

    /// Whether this process may ask AWS for scores now. The others only read the ledger.
    fn is_leader(&self) -> bool;
}
