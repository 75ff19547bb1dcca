//! Figures and names as warnings write them.

use std::fmt::Display;

use itertools::Itertools;

/// The first few names, and how many more there are. `None` if there are none.
pub(crate) fn list(names: impl IntoIterator<Item = impl Display>) -> Option<String> {
    const SHOWN: usize = 5;
    let mut names = names.into_iter().fuse().peekable();
    names.peek()?;
    let shown = names.by_ref().take(SHOWN).join(", ");
    Some(match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    })
}

pub(crate) fn percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}
