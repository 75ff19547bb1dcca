//! Rewrites UBJSON, XGBoost's default format, as the JSON that it stands for.

use super::file::MAX_BYTES;

/// XGBoost nests eight deep.
const MAX_DEPTH: usize = 32;

/// An object's first key starts with the type of its length, where JSON has a quote or a space.
pub(super) fn is_ubjson(bytes: &[u8]) -> bool {
    matches!(bytes, [b'{', b'i' | b'U' | b'I' | b'l' | b'L' | b'$' | b'#', ..])
}

pub(super) fn to_json(bytes: &[u8]) -> Result<String, String> {
    let mut reader = Reader { rest: bytes, json: String::new() };
    match reader.byte().and_then(|marker| reader.value(marker, 0)) {
        Some(()) if reader.rest.is_empty() => Ok(reader.json),
        _ if reader.json.len() > MAX_BYTES => Err("it is over the limit of size".into()),
        _ => Err(format!(
            "its UBJSON is cut short or invalid at byte {}",
            bytes.len() - reader.rest.len()
        )),
    }
}

/// Each method gives `None` for input that is invalid.
struct Reader<'a> {
    rest: &'a [u8],
    json: String,
}

impl Reader<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.rest.split_off(..N)?.try_into().ok()
    }

    fn byte(&mut self) -> Option<u8> {
        self.take().map(|[byte]| byte)
    }

    fn skip(&mut self, marker: u8) -> bool {
        self.rest.first() == Some(&marker) && self.byte().is_some()
    }

    fn integer(&mut self, marker: u8) -> Option<i64> {
        Some(match marker {
            b'i' => i8::from_be_bytes(self.take()?).into(),
            b'U' => self.byte()?.into(),
            b'I' => i16::from_be_bytes(self.take()?).into(),
            b'l' => i32::from_be_bytes(self.take()?).into(),
            b'L' => i64::from_be_bytes(self.take()?),
            _ => return None,
        })
    }

    /// No more than the bytes that are left, so that a few bytes cannot ask for endless work.
    fn length(&mut self) -> Option<usize> {
        let marker = self.byte()?;
        usize::try_from(self.integer(marker)?).ok().filter(|length| *length <= self.rest.len())
    }

    fn string(&mut self) -> Option<String> {
        let length = self.length()?;
        serde_json::to_string(str::from_utf8(self.rest.split_off(..length)?).ok()?).ok()
    }

    fn value(&mut self, marker: u8, depth: usize) -> Option<()> {
        let text = match marker {
            _ if depth > MAX_DEPTH || self.json.len() > MAX_BYTES => return None,
            b'[' => return self.container(marker, b']', depth),
            b'{' => return self.container(marker, b'}', depth),
            b'Z' => "null".into(),
            b'T' => "true".into(),
            b'F' => "false".into(),
            b'S' => self.string()?,
            b'd' => number(f32::from_be_bytes(self.take()?)),
            b'D' => number(f64::from_be_bytes(self.take()?) as f32),
            _ => self.integer(marker)?.to_string(),
        };
        self.json.push_str(&text);
        Some(())
    }

    fn container(&mut self, open: u8, close: u8, depth: usize) -> Option<()> {
        let item_marker = if self.skip(b'$') { Some(self.byte()?) } else { None };
        let count = if self.skip(b'#') { Some(self.length()?) } else { None };
        self.json.push(open.into());
        for index in 0.. {
            if count.map_or_else(|| self.skip(close), |count| index == count) {
                break;
            }
            if index > 0 {
                self.json.push(',');
            }
            if open == b'{' {
                let key = self.string()?;
                self.json.extend([key.as_str(), ":"]);
            }
            let marker = item_marker.or_else(|| self.byte())?;
            self.value(marker, depth + 1)?;
        }
        self.json.push(close.into());
        Some(())
    }
}

/// JSON has neither infinity nor NaN. Both become a number that is infinite as an `f32`, which no leaf may be.
fn number(value: f32) -> String {
    match value {
        f32::NEG_INFINITY => "-1e39".into(),
        _ if value.is_finite() => format!("{value:e}"),
        _ => "1e39".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = b"{i\x01a[$d#i\x02\x3f\xc0\0\0\xbf\0\0\0i\x01\"[TSU\x01xI\xff\xfe]}";

    #[test]
    fn reads_typed_and_open_containers() {
        assert_eq!(to_json(SAMPLE).unwrap(), r#"{"a":[1.5e0,-5e-1],"\"":[true,"x",-2]}"#);
    }

    #[test]
    fn refuses_what_is_cut_short_endless_or_bottomless() {
        assert!((0..SAMPLE.len()).all(|end| to_json(&SAMPLE[..end]).is_err()));
        assert!(to_json(b"[$Z#L\x7f\xff\xff\xff\xff\xff\xff\xff").is_err());
        assert!(to_json(&[b'['; 100_000]).is_err());
    }
}
