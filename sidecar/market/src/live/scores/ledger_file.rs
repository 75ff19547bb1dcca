//! The ledger as a file, for use outside a cluster.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use futures::future::BoxFuture;

use super::LedgerStore;

/// `spotwright-ledger.json` in a folder, which several processes may share.
#[derive(Debug)]
pub struct LedgerFile {
    folder: PathBuf,
    /// The text as this store last read or wrote it.
    seen: Mutex<Option<String>>,
}

impl LedgerFile {
    const NAME: &str = "spotwright-ledger.json";

    /// The ledger in `folder`, which is made at the first save.
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.into(), seen: Mutex::default() }
    }

    async fn access<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let folder = self.folder.clone();
        let done = tokio::task::spawn_blocking(move || work(&folder)).await;
        done.unwrap_or_else(|error| Err(error.into()))
            .map_err(|error| format!("{}: {error}", self.folder.join(Self::NAME).display()))
    }
}

impl LedgerStore for LedgerFile {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, String>> {
        Box::pin(async {
            let text = self.access(read).await?;
            self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&text);
            Ok(text)
        })
    }

    fn save(&self, text: String) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let text =
                self.access(move |folder| replace(folder, seen, &text).map(|()| text)).await?;
            *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(text);
            Ok(())
        })
    }

    fn is_leader(&self) -> bool {
        true
    }
}

fn read(folder: &Path) -> io::Result<Option<String>> {
    match fs::read(folder.join(LedgerFile::NAME)) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn replace(folder: &Path, seen: Option<String>, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let lock = File::create(folder.join(".spotwright-ledger.lock"))?;
    lock.lock()?;
    if read(folder)? != seen {
        return Err(io::Error::other("another process is using it"));
    }
    // The lock makes one fixed name safe, and so a kill leaves no litter behind.
    let draft = folder.join(".spotwright-ledger.new");
    let mut file = File::create(&draft)?;
    file.write_all(text.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, folder.join(LedgerFile::NAME))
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
