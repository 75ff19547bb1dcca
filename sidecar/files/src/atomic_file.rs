//! Replaces a file so that a reader, a crash or a full disk sees all of the old one or all of the new.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::Error;

/// Has `fill` write a temporary file beside `path`, syncs it and renames it over `path`.
///
/// A symbolic link is followed, and an existing file keeps its permissions.
pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Error> {
    replace(path, fill).map_err(|cause| Error::Write { path: path.into(), cause })
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    // Created as any file is, so that the umask decides who may read it.
    let mut temporary = tempfile::Builder::new()
        .prefix(".spotwright-")
        .suffix(".tmp")
        .make_in(folder, |name| File::create_new(name))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old.permissions())?;
    }
    let mut writer = BufWriter::new(temporary.as_file_mut());
    fill(&mut writer)?;
    writer.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
    temporary.persist(&path)?;
    // The new file is in place. Some systems cannot sync a folder, and a power cut then leaves the old one, whole.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
