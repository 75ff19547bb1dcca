//! A file's text, whether or not it is gzipped and in whichever Unicode encoding its BOM names.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use crate::Error;

/// A region's snapshot is about 4 MiB, so this holds every region of AWS.
const MAX_MIB: u64 = 256;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// The one place where the bytes of a file or an HTTP reply become text. They are UTF-8, unless a byte order mark says UTF-16.
///
/// Other bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The first `limit` bytes of `input`, unpacked if it is gzipped. The error says what is wrong with it.
pub fn unpacked(input: impl Read, limit: u64) -> Result<Vec<u8>, String> {
    let unreadable = |error: io::Error| format!("cannot be read: {error}");
    let (mut reader, mut bytes) = (BufReader::new(input), Vec::new());
    if reader.fill_buf().map_err(unreadable)?.starts_with(&GZIP_MAGIC) {
        let unpacked = MultiGzDecoder::new(reader).take(limit).read_to_end(&mut bytes);
        unpacked.map_err(|error| format!("the gzip data is cut short or corrupt: {error}"))?;
    } else {
        reader.take(limit).read_to_end(&mut bytes).map_err(unreadable)?;
    }
    Ok(bytes)
}

pub fn read(path: &Path) -> Result<String, Error> {
    let refuse = |problem: String| Error::in_file(path, problem);
    let unreadable = |error: io::Error| refuse(format!("cannot be read: {error}"));
    let too_large =
        || refuse(format!("is over the limit of {MAX_MIB} MiB; keep only the part that you need"));
    let limit = MAX_MIB << 20;

    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > limit {
        return Err(too_large());
    }
    let bytes = unpacked(file, limit + 1).map_err(refuse)?;
    if bytes.len() as u64 > limit {
        return Err(too_large());
    }

    let text = decode(&bytes).into_owned();
    if text.trim().is_empty() {
        return Err(refuse("is empty".into()));
    }
    if text.contains('\0') {
        return Err(refuse("is corrupt, or is not text; save a table as CSV in UTF-8".into()));
    }
    Ok(text)
}
