//! Errors that name their place, and the wording that messages share.

use std::fmt;
use std::sync::Arc;

use spotwright_files::wording::first_of;
pub(crate) use spotwright_files::wording::quoted;

/// Why input could not be read. It prints as `web.yaml:14: what is wrong; what to write`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    problem: String,
    pub(crate) place: Option<Place>,
    /// Typed values have no lines. These entries of one map find the value again in its document.
    pub(crate) clues: Vec<Clue>,
}

/// A key, and its value unless any will do.
pub(crate) type Clue = (String, Option<String>);

impl Error {
    pub(crate) fn new(problem: impl fmt::Display) -> Self {
        Self { problem: problem.to_string(), place: None, clues: Vec::new() }
    }

    /// About the value `text` of `field`. The problem reads on from the field's name.
    pub(crate) fn of(field: &str, text: &str, problem: impl fmt::Display) -> Self {
        Self::new(format!("{} {problem}", field.escape_debug())).at_value(field, text)
    }

    pub(crate) fn at_field(mut self, field: &str) -> Self {
        self.clues.push((field.into(), None));
        self
    }

    pub(crate) fn at_value(mut self, field: &str, text: &str) -> Self {
        self.clues.push((field.into(), Some(text.into())));
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.iter().try_for_each(|place| write!(f, "{place}: "))?;
        f.write_str(&self.problem)
    }
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new(problem)
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("{field} is missing"))
    }
}

/// A file or an object, and a line where the source has lines.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub source: Arc<str>,
    pub line: Option<usize>,
}

impl Place {
    pub fn whole(source: &str) -> Self {
        Self { source: source.into(), line: None }
    }

    pub fn at(&self, line: Option<usize>) -> Self {
        Self { source: self.source.clone(), line }
    }

    pub fn error(&self, problem: impl fmt::Display) -> Error {
        Error { place: Some(self.clone()), ..Error::new(problem) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source.replace(char::is_control, "\u{fffd}"))?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The first few of `names`, and how many more there are.
pub(crate) fn some_of(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    first_of(names, 5)
}

/// Whether `typed` is one slip of the keyboard away from `meant`.
pub(crate) fn is_slip(typed: &str, meant: &str) -> bool {
    typed.len().abs_diff(meant.len()) <= 1
        && strsim::osa_distance(&typed.to_ascii_lowercase(), &meant.to_ascii_lowercase()) == 1
}
