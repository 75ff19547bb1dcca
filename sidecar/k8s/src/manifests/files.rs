//! From paths and bytes to named texts.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{Error, Place};

/// The most that all inputs of one plan may add up to. `kubectl get pods -o json` prints about 15 KB a pod.
pub const MAX_INPUT_BYTES: usize = 256 << 20;

/// A decoded input, with the name that messages call it by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Text {
    /// Its path, or `<stdin>`.
    pub name: String,
    /// Its content.
    pub text: String,
}

impl Text {
    /// Reads one file, or standard input for `-`, gzipped or not, as UTF-8 or as UTF-16 with a byte order mark.
    ///
    /// Other bytes become U+FFFD. That is harmless in a comment, and refused in a value that is read.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let name = if is_stdin(path) { "<stdin>".into() } else { path.to_string_lossy() };
        let place = Place::whole(&name);
        let unreadable = |e: io::Error| place.error(format!("cannot be read: {e}"));
        let input: Box<dyn Read> = if is_stdin(path) {
            Box::new(io::stdin())
        } else {
            let file = File::open(path).map_err(unreadable)?;
            let size = file.metadata().map_err(unreadable)?.len();
            check_size(&name, size.try_into().unwrap_or(usize::MAX))?;
            Box::new(file)
        };
        let bytes = spotwright_files::text::unpacked(input, MAX_INPUT_BYTES as u64 + 1);
        let bytes = bytes.map_err(|problem| place.error(problem))?;
        check_size(&name, bytes.len())?;
        Ok(Self { name: name.into(), text: spotwright_files::text::decode(&bytes).into_owned() })
    }
}

/// Reads files, folders and `-` without parsing them, for [`Reader::text`](crate::manifests::Reader::text) here or on a server.
///
/// A folder gives its `.yaml`, `.yml` and `.json` files at any depth, without hidden ones.
pub fn gather(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<Text>, Error> {
    let (mut texts, mut size) = (Vec::new(), 0);
    for path in paths {
        for file in files_under(path.as_ref())? {
            let text = Text::read(&file)?;
            size += text.text.len();
            check_size(&text.name, size)?;
            texts.push(text);
        }
    }
    Ok(texts)
}

pub(crate) fn check_size(name: &str, bytes: usize) -> Result<(), Error> {
    if bytes <= MAX_INPUT_BYTES {
        return Ok(());
    }
    Err(Place::whole(name).error(format!(
        "the input is over the limit of {} MiB; give controllers such as Deployments in place of their pods, or use --cluster",
        MAX_INPUT_BYTES >> 20
    )))
}

pub(crate) fn files_under(path: &Path) -> Result<Vec<PathBuf>, Error> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let place = Place::whole(&path.to_string_lossy());
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|e| e.depth() == 0 || !is_hidden(e.path())) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_manifest(entry.path()) => {
                files.push(entry.into_path());
            }
            Ok(_) => {}
            // A link that loops, or that leads nowhere and is no manifest, hides nothing.
            Err(e) if e.loop_ancestor().is_some() => {}
            Err(e) if e.path().is_some_and(|p| !p.exists() && !is_manifest(p)) => {}
            Err(e) => {
                let at = e.path().map_or(place, |p| Place::whole(&p.to_string_lossy()));
                return Err(at.error(format!("cannot be read: {}", io::Error::from(e).kind())));
            }
        }
    }
    if files.is_empty() {
        return Err(place.error("the folder holds no .yaml, .yml or .json file"));
    }
    Ok(files)
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn is_manifest(path: &Path) -> bool {
    let known = ["yaml", "yml", "json"];
    let is_packed = path.extension().is_some_and(|ext| ext.eq_ignore_ascii_case("gz"));
    let path = path.file_stem().filter(|_| is_packed).map_or(path, Path::new);
    path.extension().is_some_and(|ext| known.iter().any(|k| ext.eq_ignore_ascii_case(k)))
}
