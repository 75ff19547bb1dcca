//! Writing names into PromQL, so that they stay text.

use std::fmt::Write;

/// Matchers that leave out a pod's own cgroup, which repeats its containers' sum, and its sandbox.
pub(crate) const CONTAINERS: &str = r#"container!="",container!="POD""#;

/// A string literal, with its quotes, for `=` and `!=`.
pub fn quoted(text: &str) -> String {
    let mut literal = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => literal.extend(['\\', character]),
            _ if character.is_control() => {
                let _ = write!(literal, "\\u{:04x}", u32::from(character));
            }
            _ => literal.push(character),
        }
    }
    literal.push('"');
    literal
}

/// A regular expression that matches only `text`. Pass the finished pattern through [`quoted`].
pub fn regex_literal(text: &str) -> String {
    let mut pattern = String::new();
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_literal() {
        assert_eq!(quoted("a\"} or up{b=\"\\\n"), r#""a\"} or up{b=\"\\\u000a""#);
    }

    #[test]
    fn a_dot_in_a_name_matches_only_a_dot() {
        assert_eq!(quoted(&regex_literal("web.v2")), r#""web\\.v2""#);
    }
}
