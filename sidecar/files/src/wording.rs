//! Users' text inside messages.

use std::fmt::Display;

use itertools::Itertools;

/// `text` in quotes, with control characters escaped and a long tail cut off.
pub fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 64;
    let head: String = text.chars().take(MAX_CHARS).collect();
    format!("{head:?}{}", if head.len() < text.len() { "…" } else { "" })
}

/// The first few names, escaped, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    first_of(names.into_iter().map(|name| name.as_ref().escape_debug().to_string()), 5)
}

/// The first `shown` names as they are, and how many more there are.
pub fn first_of(names: impl IntoIterator<Item = impl Display>, shown: usize) -> String {
    let mut names = names.into_iter();
    let first = names.by_ref().take(shown).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Whether `text` can be the value of a node label, as the names of types, zones and regions are.
pub fn is_name(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
