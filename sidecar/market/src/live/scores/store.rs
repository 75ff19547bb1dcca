//! Where the ledger of score requests is kept between runs.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use spotwright_files::{text, write_atomically};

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

/// `spotwright-ledger.json` in a folder, which several processes may share. For use outside a cluster.
///
/// It blocks, which suits a collector: that has a thread to itself.
#[derive(Debug)]
pub struct LedgerFile {
    path: PathBuf,
    /// The text as this store last read or wrote it.
    seen: Mutex<Option<String>>,
}

impl LedgerFile {
    /// The ledger in `folder`, which is made at the first save.
    pub fn in_folder(folder: &Path) -> Self {
        Self { path: folder.join("spotwright-ledger.json"), seen: Mutex::default() }
    }

    fn read(&self) -> io::Result<Option<String>> {
        match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(text::decode(&bytes?).into_owned())),
        }
    }

    /// Keeps other processes out until it is dropped. Fails if one has written since we last looked.
    fn lock(&self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let lock = File::create(self.path.with_file_name(".spotwright-ledger.lock"))?;
        lock.lock()?;
        if self.read()? != *self.seen.lock() {
            return Err(io::Error::other("another process is using it"));
        }
        Ok(lock)
    }

    fn describe(&self, error: io::Error) -> String {
        format!("{}: {error}", self.path.display())
    }
}

impl LedgerStore for LedgerFile {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, String>> {
        Box::pin(async {
            let text = self.read().map_err(|error| self.describe(error))?;
            self.seen.lock().clone_from(&text);
            Ok(text)
        })
    }

    fn save(&self, text: String) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async move {
            let _lock = self.lock().map_err(|error| self.describe(error))?;
            let written = write_atomically(&self.path, |file| file.write_all(text.as_bytes()));
            written.map_err(|error| error.to_string())?;
            *self.seen.lock() = Some(text);
            Ok(())
        })
    }

    fn is_leader(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn of_two_processes_only_one_can_spend_what_both_saw() {
        let folder = tempfile::tempdir().unwrap();
        let [first, second] = [(); 2].map(|()| LedgerFile::in_folder(&folder.path().join("new")));
        assert_eq!((first.load().await, second.load().await), (Ok(None), Ok(None)));
        first.save("1".into()).await.unwrap();
        first.save("2".into()).await.unwrap();
        assert!(second.save("3".into()).await.unwrap_err().contains("another process"));
        assert_eq!(second.load().await, Ok(Some("2".into())));
        second.save("3".into()).await.unwrap();
    }
}
