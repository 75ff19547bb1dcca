//! Typed access to a tree, with errors that name the field and its line.

use std::fmt::Display;

use spotwright_optimizer::Labels;

use super::tree::{Data, Tree};
use crate::manifests::error::{Error, Place, is_slip, quoted};

/// A value that may be absent. Null counts as absent, as it does in Kubernetes.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    source: &'a Place,
    name: &'a str,
    /// The value's line, or its nearest ancestor's.
    line: usize,
    data: &'a Data,
}

impl<'a> Field<'a> {
    pub fn root(tree: &'a Tree, source: &'a Place) -> Self {
        Self { source, name: "the object", line: tree.line, data: &tree.data }
    }

    fn child(self, name: &'a str, tree: &'a Tree) -> Self {
        Self { name, line: tree.line, data: &tree.data, ..self }
    }

    pub fn name(self) -> &'a str {
        self.name
    }

    pub fn exists(self) -> bool {
        !matches!(self.data, Data::Null)
    }

    pub fn present(self) -> Option<Self> {
        self.exists().then_some(self)
    }

    pub fn is_map(self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.data, Data::List(_))
    }

    pub fn place(self) -> Place {
        self.source.at((self.line > 0).then_some(self.line))
    }

    pub fn error(self, problem: impl Display) -> Error {
        self.place().error(problem)
    }

    /// An error that starts with the field's name.
    pub fn refuse(self, problem: impl Display) -> Error {
        self.error(format!("{} {problem}", self.name.escape_debug()))
    }

    fn wrong_type(self, wanted: &str) -> Error {
        let found = match self.data {
            Data::Null => return self.refuse("is missing"),
            Data::Scalar(text) => quoted(text),
            Data::List(_) => "a list".into(),
            Data::Map(_) => "a map".into(),
        };
        self.refuse(format!("must be {wanted}, not {found}"))
    }

    /// The value under `key`, in any letter case. Of repeated keys the last counts, as with kubectl.
    /// A second `kind` is refused, since it means that two objects have run together and one would be lost.
    /// Beside `kind`, a `Kind` is another field, as some tools write one.
    pub fn get(self, key: &'a str) -> Result<Self, Error> {
        if key == "kind" {
            let exact = self.entries()?.any(|e| e.name == key);
            let is_kind =
                |e: &Self| if exact { e.name == key } else { e.name.eq_ignore_ascii_case(key) };
            let mut kinds = self.entries()?.filter(is_kind);
            match (kinds.next(), kinds.next()) {
                (_, Some(second)) => {
                    let problem = "appears twice in one object; put a line of --- between objects";
                    return Err(second.refuse(problem));
                }
                (Some(only), None) => return Ok(only),
                (None, None) => {}
            }
        }
        let absent = Self { name: key, data: &Data::Null, ..self };
        Ok(self.entries()?.rfind(|e| e.name.eq_ignore_ascii_case(key)).unwrap_or(absent))
    }

    /// The value at a dotted path.
    pub fn at(self, path: &'a str) -> Result<Self, Error> {
        path.split('.').try_fold(self, Self::get)
    }

    /// The values of a map, each named by its key.
    pub fn entries(self) -> Result<impl DoubleEndedIterator<Item = Self> + 'a, Error> {
        let entries: &[_] = match self.data {
            Data::Null => &[],
            Data::Map(entries) => entries,
            _ => return Err(self.wrong_type("a map")),
        };
        Ok(entries.iter().map(move |(key, tree)| self.child(key, tree)))
    }

    /// The values of a list, without nulls.
    pub fn items(self) -> Result<impl Iterator<Item = Self> + 'a, Error> {
        let items: &[_] = match self.data {
            Data::Null => &[],
            Data::List(items) => items,
            _ => return Err(self.wrong_type("a list")),
        };
        Ok(items.iter().map(move |tree| self.child(self.name, tree)).filter(|item| item.exists()))
    }

    pub fn each<T>(self, read: impl FnMut(Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        self.items()?.map(read).collect()
    }

    /// A scalar exactly as written.
    pub fn scalar(self) -> Option<&'a str> {
        match self.data {
            Data::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// Text that is safe to print. Empty counts as absent.
    pub fn text(self) -> Result<Option<&'a str>, Error> {
        if !self.exists() {
            return Ok(None);
        }
        let text = self.scalar().ok_or_else(|| self.wrong_type("text"))?;
        Ok(Some(self.printable(text)?).filter(|text| !text.is_empty()))
    }

    pub fn string(self) -> Result<Option<String>, Error> {
        Ok(self.text()?.map(Into::into))
    }

    pub fn required_text(self) -> Result<&'a str, Error> {
        self.text()?.ok_or_else(|| self.refuse("is missing"))
    }

    pub fn strings(self) -> Result<Vec<String>, Error> {
        self.each(|item| Ok(item.string()?.unwrap_or_default()))
    }

    /// The key that this value stands under, safe to print.
    pub fn key(self) -> Result<&'a str, Error> {
        self.printable(self.name)
    }

    fn printable(self, text: &'a str) -> Result<&'a str, Error> {
        let text = text.trim();
        if text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER) {
            let problem = "holds a control character or bytes that are not UTF-8";
            return Err(self.refuse(format!("{} {problem}", quoted(text))));
        }
        Ok(text)
    }

    pub fn labels(self) -> Result<Labels, Error> {
        self.entries()?.map(|e| Ok((e.key()?.into(), e.string()?.unwrap_or_default()))).collect()
    }

    /// Parses the text with a function whose error reads on from the field's name.
    pub fn parse<T, E: Display>(
        self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>, Error> {
        self.text()?.map(|text| parse(text).map_err(|problem| self.refuse(problem))).transpose()
    }

    /// A whole number from `least` to `most`. As in kubectl's YAML, `3.0` and `1_000` are whole.
    pub fn integer<T: TryFrom<i64>>(self, least: i64, most: i64) -> Result<Option<T>, Error> {
        self.parse(|text| {
            let number = text.replace('_', "").parse::<f64>().ok().filter(|n| n.fract() == 0.0);
            number
                .map(|n| n as i64)
                .filter(|n| (least..=most).contains(n))
                .and_then(|n| T::try_from(n).ok())
                .ok_or_else(|| {
                    format!("{} is not a whole number from {least} to {most}", quoted(text))
                })
        })
    }

    /// A count in one of the API's 32-bit fields.
    pub fn count(self) -> Result<Option<u32>, Error> {
        self.integer(0, i32::MAX.into())
    }

    pub fn int32(self) -> Result<Option<i32>, Error> {
        self.integer(i32::MIN.into(), i32::MAX.into())
    }

    /// False when absent. kubectl reads YAML 1.1, where `yes` and `on` are true.
    pub fn flag(self) -> Result<bool, Error> {
        match self.text()?.map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on" | "y") => Ok(true),
            Some("false" | "no" | "off" | "n") | None => Ok(false),
            Some(_) => Err(self.wrong_type("true or false")),
        }
    }

    /// One of `choices`, in any letter case.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Result<Option<T>, Error> {
        self.parse(|text| {
            let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
            found.map(|(_, value)| *value).ok_or_else(|| {
                let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
                format!("{} is not valid; choose from {}", quoted(text), names.join(", "))
            })
        })
    }

    /// Refuses every key but `known`. For maps whose keys the API has fixed.
    pub fn only(self, known: &[&str]) -> Result<Self, Error> {
        match self.entries()?.find(|e| !known.iter().any(|k| k.eq_ignore_ascii_case(e.name))) {
            Some(unknown) => Err(unknown.error(format!(
                "{} is not a field of {}; choose from {}",
                quoted(unknown.name),
                self.name,
                known.join(", ")
            ))),
            None => Ok(self),
        }
    }

    /// Refuses a slip for one of `keys`. For maps that new Kubernetes releases add fields to.
    pub fn without_slips(self, keys: &[&str]) -> Result<Self, Error> {
        for entry in self.entries()? {
            if let Some(meant) = keys.iter().find(|key| is_slip(entry.name, key)) {
                return Err(
                    entry.error(format!("{} is not a field; write {meant}", quoted(entry.name)))
                );
            }
        }
        Ok(self)
    }
}
