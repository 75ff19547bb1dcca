//! Builds trees from parser events, within the limits.
//!
//! The items of a list object are handed over as each one ends, so that a dump of a whole cluster
//! is never in memory as one tree.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::tree::{Data, Tree};
use super::{MAX_DEPTH, too_deep};
use crate::error::quoted;

/// Values in one object. The API server stores no object over 1.5 MiB.
const MAX_VALUES: usize = 1_000_000;
/// What all aliases of one text may stand for, counting [`VALUE_BYTES`] for each value beside its text.
const MAX_ALIAS_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 8;

/// A finished value that the builder does not keep.
pub(super) enum Finished {
    Document(Tree),
    /// An element of a document's `items`, with the document's `kind` if that came first.
    Item(Tree, Option<Rc<str>>),
}

/// A tree with the size and height that it would have if its aliases were written out.
#[derive(Clone)]
struct Measured {
    tree: Tree,
    bytes: usize,
    height: usize,
}

enum Children {
    List(Vec<Tree>),
    Map { entries: Vec<(Rc<str>, Tree)>, key: Option<(Rc<str>, usize)> },
}

struct Open {
    children: Children,
    line: usize,
    anchor: usize,
    bytes: usize,
    height: usize,
}

#[derive(Default)]
pub(super) struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    /// Values in the current object, and in earlier ones that anchors or a list still hold.
    values: usize,
    /// The part of `values` that outlives the current object.
    held: usize,
    anchored: bool,
    alias_bytes: usize,
}

type Step = Result<Option<Finished>, String>;

impl Builder {
    /// `None` is a null. An `anchor` of 0 is none.
    pub fn scalar(&mut self, text: Option<&str>, line: usize, anchor: usize) -> Step {
        let tree = Tree { line, data: text.map_or(Data::Null, |text| Data::Scalar(text.into())) };
        self.add(
            Measured { tree, bytes: VALUE_BYTES + text.map_or(0, str::len), height: 0 },
            anchor,
        )
    }

    pub fn alias(&mut self, anchor: usize) -> Step {
        let value = self.anchors.get(&anchor).cloned();
        let value = value.ok_or("an alias refers to itself or to another document")?;
        self.alias_bytes += value.bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            return Err(format!(
                "aliases expand to over the limit of {} MiB",
                MAX_ALIAS_BYTES >> 20
            ));
        }
        if self.open.len() + value.height > MAX_DEPTH {
            return Err(too_deep());
        }
        self.add(value, 0)
    }

    pub fn start_list(&mut self, line: usize, anchor: usize) -> Step {
        self.start(Children::List(Vec::new()), line, anchor)
    }

    pub fn start_map(&mut self, line: usize, anchor: usize) -> Step {
        self.start(Children::Map { entries: Vec::new(), key: None }, line, anchor)
    }

    fn start(&mut self, children: Children, line: usize, anchor: usize) -> Step {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep());
        }
        self.open.push(Open { children, line, anchor, bytes: VALUE_BYTES, height: 1 });
        Ok(None)
    }

    pub fn end(&mut self) -> Step {
        let Some(open) = self.open.pop() else { return Ok(None) };
        let data = match open.children {
            Children::List(items) => Data::List(items.into()),
            Children::Map { entries, .. } => Data::Map(merged(entries)?.into()),
        };
        let tree = Tree { line: open.line, data };
        self.add(Measured { tree, bytes: open.bytes, height: open.height }, open.anchor)
    }

    fn add(&mut self, value: Measured, anchor: usize) -> Step {
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(format!("an object holds over the limit of {MAX_VALUES} values"));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
            self.anchored = true;
        }
        if let Some(kind) = self.list_kind() {
            if std::mem::take(&mut self.anchored) {
                self.held = self.values;
            }
            self.values = self.held;
            return Ok(Some(Finished::Item(value.tree, kind)));
        }
        let Some(parent) = self.open.last_mut() else {
            *self = Self { alias_bytes: self.alias_bytes, ..Self::default() };
            return Ok(Some(Finished::Document(value.tree)));
        };
        parent.bytes += value.bytes;
        parent.height = parent.height.max(value.height + 1);
        match &mut parent.children {
            Children::List(items) => items.push(value.tree),
            Children::Map { entries, key } => match (key.take(), value.tree.data) {
                (Some((key, line)), data) => {
                    // A block starts on the line after its key, and people look for the key.
                    let line = if matches!(data, Data::Scalar(_)) { value.tree.line } else { line };
                    entries.push((key, Tree { line, data }));
                }
                (None, Data::Scalar(text)) => *key = Some((text, value.tree.line)),
                (None, Data::Null) => *key = Some(("null".into(), value.tree.line)),
                (None, _) => return Err("a key must be text, not a map or a list".into()),
            },
        }
        Ok(None)
    }

    /// When the next value is an item of a list object or of a bare list: that list's kind, if known.
    fn list_kind(&self) -> Option<Option<Rc<str>>> {
        match self.open.as_slice() {
            [Open { children: Children::List(_), .. }] => Some(None),
            [
                Open { children: Children::Map { entries, key: Some((key, _)) }, .. },
                Open { children: Children::List(_), .. },
            ] if key.eq_ignore_ascii_case("items") => {
                // `kind` is among the first few keys if it comes before `items` at all.
                Some(entries.iter().take(8).find_map(|(key, value)| match &value.data {
                    Data::Scalar(kind) if key.eq_ignore_ascii_case("kind") => Some(kind.clone()),
                    _ => None,
                }))
            }
            _ => None,
        }
    }
}

/// Applies merge keys: a map's own entries win, then those of the first map merged in.
fn merged(entries: Vec<(Rc<str>, Tree)>) -> Result<Vec<(Rc<str>, Tree)>, String> {
    if entries.iter().all(|(key, _)| &**key != "<<") {
        return Ok(entries);
    }
    let (merges, mut own): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(k, _)| &**k == "<<");
    let mut keys: HashSet<_> = own.iter().map(|(key, _)| key.clone()).collect();
    for (key, merge) in &merges {
        let sources = match &merge.data {
            Data::List(sources) => sources,
            _ => std::slice::from_ref(merge),
        };
        for source in sources {
            let Data::Map(entries) = &source.data else {
                return Err(format!("{} takes a map or a list of maps", quoted(key)));
            };
            own.extend(entries.iter().rev().filter(|(key, _)| keys.insert(key.clone())).cloned());
        }
    }
    Ok(own)
}
