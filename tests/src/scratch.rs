//! Files that last as long as a test.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use crate::{Run, spotwright};

/// A temporary folder.
pub struct Scratch(TempDir);

impl Scratch {
    /// With these names and contents.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(TempDir::new().expect("a temporary folder is made"));
        files.iter().for_each(|(name, content)| drop(scratch.write(name, content)));
        scratch
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> String {
        self.folder().join(name).display().to_string()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).expect("the folder is writable");
        self.path(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect("the file is readable")
    }

    /// `spotwright` in this folder, with arguments that are split at spaces.
    pub fn spotwright(&self, words: &str) -> Command {
        let mut command = spotwright();
        command.current_dir(self.folder()).words(words);
        command
    }
}

pub fn temporary_file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().expect("a temporary file is made");
    fs::write(&file, content).expect("the file is writable");
    file
}
