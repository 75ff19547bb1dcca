//! Files of the checkout.

use std::path::{Path, PathBuf};

use spotwright_tests::repository;
use walkdir::{DirEntry, WalkDir};

/// The files under `folder` with this extension, in order, apart from what is built or installed.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let is_ours = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "target" || name == "node_modules")
    };
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_ours);
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
}

/// Each Rust file of the product, by its path from the root, with its text.
pub fn product() -> Vec<(String, String)> {
    rust().into_iter().filter(|(path, _)| !path.starts_with("tests/")).collect()
}

/// Each Rust file, tests included.
pub fn rust() -> Vec<(String, String)> {
    let root = repository();
    let read = |path: &PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        (name, std::fs::read_to_string(path).unwrap())
    };
    files(&root, "rs").iter().map(read).collect()
}
