use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or a region that the user named cannot be used.
    #[error("{place}: {problem}")]
    Input {
        /// The file, with its line where there is one.
        place: String,
        /// What is wrong, and what to do instead.
        problem: String,
    },
    /// A file could not be written. What was there before is untouched.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
}

impl Error {
    /// True when the user's input is at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Input { .. })
    }

    pub fn at(place: impl Display, problem: impl Into<String>) -> Self {
        Self::Input { place: place.to_string(), problem: problem.into() }
    }

    pub fn in_file(path: &Path, problem: impl Into<String>) -> Self {
        Self::at(path.display(), problem)
    }
}
