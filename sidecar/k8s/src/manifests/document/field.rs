//! A place in a tree, for what must be known before its type is, and for the lines of errors.

use std::fmt::Display;

use super::tree::{Data, Tree};
use crate::error::{Clue, Error, Place, quoted};

/// A value that may be absent. Null counts as absent, as it does in Kubernetes.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    source: &'a Place,
    pub name: &'a str,
    /// The value's line, or its nearest ancestor's.
    line: usize,
    pub(super) data: &'a Data,
    /// True where a value of the wrong type reads as an empty one.
    pub(super) is_lenient: bool,
}

impl<'a> Field<'a> {
    pub fn root(tree: &'a Tree, source: &'a Place) -> Self {
        Self { source, name: "the object", line: tree.line, data: &tree.data, is_lenient: false }
    }

    fn child(self, name: &'a str, tree: &'a Tree) -> Self {
        Self { name, line: tree.line, data: &tree.data, ..self }
    }

    pub fn exists(self) -> bool {
        !matches!(self.data, Data::Null)
    }

    pub fn is_map(self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.data, Data::List(_))
    }

    /// A scalar, without the spaces around it.
    pub fn scalar(self) -> Option<&'a str> {
        match self.data {
            Data::Scalar(text) => Some(text.trim()),
            _ => None,
        }
    }

    /// The values of a map, each named by its key.
    pub fn entries(self) -> impl DoubleEndedIterator<Item = Self> {
        let entries: &[_] = if let Data::Map(entries) = self.data { entries } else { &[] };
        entries.iter().map(move |(key, tree)| self.child(key, tree))
    }

    /// The values of a list, without nulls.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items: &[_] = if let Data::List(items) = self.data { items } else { &[] };
        items.iter().map(move |tree| self.child(self.name, tree)).filter(|item| item.exists())
    }

    /// The value under `key`, in any letter case. Of repeated keys the last counts, as with kubectl.
    pub fn get(self, key: &'a str) -> Self {
        let absent = Self { name: key, data: &Data::Null, ..self };
        self.entries().rfind(|entry| entry.name.eq_ignore_ascii_case(key)).unwrap_or(absent)
    }

    /// The value at a dotted path, in which a number is an index.
    pub fn at(self, path: &'a str) -> Self {
        path.split('.').fold(self, |field, step| {
            let item = step.parse().ok().and_then(|index| field.items().nth(index));
            item.unwrap_or_else(|| field.get(step))
        })
    }

    /// The object's `kind`. A second one means that two objects have run together, and one would be lost.
    ///
    /// Beside `kind`, a `Kind` is another field, as some tools write one.
    pub fn kind(self) -> Result<Option<String>, Error> {
        let exact = self.entries().any(|entry| entry.name == "kind");
        let mut kinds = self.entries().filter(|entry| {
            if exact { entry.name == "kind" } else { entry.name.eq_ignore_ascii_case("kind") }
        });
        match (kinds.next(), kinds.next()) {
            (_, Some(second)) => {
                Err(second.refuse("appears twice in one object; put a line of --- between objects"))
            }
            (only, None) => only.map_or(Ok(None), Self::decode),
        }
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

    pub(super) fn wrong_type(self, wanted: &str) -> Error {
        let found = match self.data {
            Data::Null => return self.refuse("is missing"),
            Data::Scalar(text) => quoted(text),
            Data::List(_) => "a list".into(),
            Data::Map(_) => "a map".into(),
        };
        self.refuse(format!("must be {wanted}, not {found}"))
    }

    /// Gives an error about a value that was decoded from here the line of that value.
    pub fn locate(self, mut error: Error) -> Error {
        error.place.get_or_insert_with(|| self.find(&error.clues).unwrap_or(self).place());
        error
    }

    /// The first clue's entry, in the first map that has them all.
    fn find(self, clues: &'a [Clue]) -> Option<Self> {
        let entry = |(key, text): &'a Clue| {
            let has_text = |entry: &Self| {
                text.as_ref().is_none_or(|text| entry.scalar().unwrap_or_default() == text)
            };
            self.entries().filter(has_text).find(|e| e.name.trim().eq_ignore_ascii_case(key))
        };
        let here = entry(clues.first()?).filter(|_| clues.iter().all(|clue| entry(clue).is_some()));
        here.or_else(|| self.entries().chain(self.items()).find_map(|child| child.find(clues)))
    }
}
