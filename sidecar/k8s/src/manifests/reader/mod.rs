//! Collects objects from any number of inputs, in any order, into one request.

mod afresh;
mod autoscaler;
mod controller;
mod definitions;
mod dump;
mod generated_labels;
mod input;
mod join;
mod operators;
mod ownership;
mod quota;
mod replicas;
mod starting;
mod stateful_set;
mod warnings;

use std::collections::VecDeque;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use spotwright_core::{Request, RunningNode};

pub use self::dump::{Dump, Recommendation, ScalingRange};
use self::input::Input;
use super::document::{self, Field, Piece, Tree};
use super::files::{Text, check_size, files_under};
use super::object::Object;
use crate::error::{Error, Place, some_of};

/// Kubernetes supports 150,000 pods in a cluster.
const MAX_OBJECTS: usize = 1_000_000;

/// Which replica count to plan for: the manifest's own, or an autoscaler's least or most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Replicas {
    #[default]
    Manifest,
    HpaMin,
    HpaMax,
}

/// How to read. Start from `default()`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Which replica count to plan for.
    pub replicas: Replicas,
    /// For objects from a cluster, which the user may not own: a mistyped annotation is only a warning.
    pub live: bool,
    /// Plans running pods anew: nodes whose pods can all move go to [`Reading::replaced`].
    pub afresh: bool,
    /// Also reads what an audit needs, into [`Reading::dump`].
    pub audit: bool,
}

impl Options {
    /// For an audit of a cluster, or of its dump.
    pub fn for_audit() -> Self {
        Self { live: true, audit: true, ..Self::default() }
    }
}

/// What the input asks for.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// Workloads, DaemonSets, NodePools and running nodes, each sorted by id or name, with the default policy and the NodeOverlays.
    pub request: Request,
    /// With [`Options::afresh`], the nodes that a plan would stand in for, without their pods.
    pub replaced: Vec<RunningNode>,
    /// With [`Options::audit`], the cluster as it runs.
    pub dump: Option<Dump>,
    /// What was left out or assumed.
    pub warnings: Vec<String>,
}

/// The dump is left out, since it is another form of the same objects.
impl PartialEq for Reading {
    fn eq(&self, other: &Self) -> bool {
        (&self.request, &self.replaced, &self.warnings)
            == (&other.request, &other.replaced, &other.warnings)
    }
}

/// Reads manifests. The order of inputs and of the documents in them does not change the result.
#[derive(Default)]
pub struct Reader {
    options: Options,
    input: Input,
    bytes: usize,
    objects: usize,
    sources: Vec<Place>,
    /// Documents that are no Kubernetes objects, such as a chart's values.
    strays: Vec<Place>,
}

impl Reader {
    /// A reader that has read nothing.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Reads a file, a folder or `-`, as [`gather`](crate::manifests::gather) finds them.
    pub fn path(&mut self, path: &Path) -> Result<(), Error> {
        for file in files_under(path)? {
            let Text { name, text } = Text::read(&file)?;
            self.text(&name, &text)?;
        }
        Ok(())
    }

    /// Reads YAML or JSON. Messages call it `name`.
    pub fn text(&mut self, name: &str, text: &str) -> Result<(), Error> {
        self.bytes += text.len();
        check_size(name, self.bytes)?;
        let place = self.source(name);
        // A list whose keys are sorted says only after its items what they are. Items that do not
        // say so themselves wait for a second pass, which costs less than keeping them.
        let (mut late_kinds, mut waiting) = (VecDeque::new(), 0);
        document::parse(&place, text, &mut |piece| match piece {
            Piece::Item(tree, None) if !Field::root(&tree, &place).get("kind").exists() => {
                waiting += 1;
                self.check_count(self.objects + waiting, &place)
            }
            Piece::Item(tree, list) => self.read(Field::root(&tree, &place), list),
            Piece::Document(tree) => {
                let root = Field::root(&tree, &place);
                if waiting > 0 {
                    late_kinds.push_back((root.kind()?, std::mem::take(&mut waiting)));
                }
                self.read(root, None)
            }
        })?;
        if late_kinds.is_empty() {
            return Ok(());
        }
        document::parse(&place, text, &mut |piece| {
            if let (Piece::Item(tree, None), Some((list, left))) = (piece, late_kinds.front_mut())
                && !Field::root(&tree, &place).get("kind").exists()
            {
                self.read(Field::root(&tree, &place), list.as_deref())?;
                *left -= 1;
                late_kinds.pop_front_if(|(_, left)| *left == 0);
            }
            Ok(())
        })
    }

    /// Reads one object or list, which must state its `kind`. Messages call it `name`.
    pub fn object(&mut self, name: &str, object: &Value) -> Result<(), Error> {
        let place = self.source(name);
        self.read(Field::root(&Tree::from_json(object, &place)?, &place), None)
    }

    /// Reads a controller for its template and settings alone. Its pods are not planned.
    pub fn reference(&mut self, name: &str, controller: &Value) -> Result<(), Error> {
        let place = Place::whole(name);
        let tree = Tree::from_json(controller, &place)?;
        let root = Field::root(&tree, &place);
        let kind = root.kind()?.unwrap_or_default();
        self.input.add_reference(Object::new(root, &kind)?).map_err(|error| root.locate(error))
    }

    /// Takes the NodePools, node classes, NodeOverlays and settings that `other` has read, and leaves its pods.
    ///
    /// They replace this reader's own of the same names. It is an error if `other` has no NodePool.
    pub fn adopt_node_pools(&mut self, other: Self) -> Result<(), Error> {
        if other.input.pools.is_empty() {
            let place =
                other.sources.first().cloned().unwrap_or_else(|| Place::whole("--nodepool"));
            return Err(place.error("there is no NodePool here"));
        }
        self.objects += other.objects;
        self.input.adopt_node_pools(other.input);
        Ok(())
    }

    /// The request. It is an error if no Kubernetes object was read, but not if none has pods.
    pub fn finish(self) -> Result<Reading, Error> {
        if self.objects == 0 {
            return Err(match (self.strays.first(), self.sources.as_slice()) {
                (Some(stray), _) => {
                    stray.error("this is no Kubernetes object, since it has no `kind`")
                }
                (None, []) => Error::new("the input is empty; give manifests in YAML or JSON"),
                (None, sources) => Error::new(format!(
                    "{}: the input is empty; give manifests in YAML or JSON",
                    some_of(sources.iter())
                )),
            });
        }
        let mut reading = join::reading(self.input, &self.options)?;
        let mut strays = self.strays;
        strays.sort();
        if !strays.is_empty() {
            reading
                .warnings
                .push(format!("{}: skipped, since there is no `kind`", some_of(strays.iter())));
        }
        Ok(reading)
    }

    fn source(&mut self, name: &str) -> Place {
        let place = Place::whole(name);
        if self.objects == 0 {
            self.sources.push(place.clone());
        }
        place
    }

    fn check_count(&self, count: usize, place: &Place) -> Result<(), Error> {
        if count + self.strays.len() > MAX_OBJECTS {
            return Err(
                place.error(format!("the input holds over the limit of {MAX_OBJECTS} objects"))
            );
        }
        Ok(())
    }

    /// Reads a document, or an item of a list of the kind `list`.
    fn read(&mut self, root: Field, list: Option<&str>) -> Result<(), Error> {
        self.check_count(self.objects + 1, &root.place())?;
        if root.is_list() {
            return root.items().try_for_each(|item| self.read(item, None));
        }
        if !root.is_map() {
            self.strays.extend(root.exists().then(|| root.place()));
            return Ok(());
        }
        let implied =
            list.and_then(|list| list.strip_suffix("List")).filter(|kind| !kind.is_empty());
        let items = root.get("items");
        match root.kind()?.as_deref().or(implied) {
            Some(kind) if items.is_list() || kind == "List" => {
                if items.exists() && !items.is_list() {
                    return Err(items.refuse("must be a list"));
                }
                self.objects += 1;
                items.items().try_for_each(|item| self.read(item, Some(kind)))
            }
            Some(kind) => {
                self.objects += 1;
                let added = self.input.add(Object::new(root, kind)?, &self.options);
                added.map_err(|error| root.locate(error))
            }
            None if root.get("metadata").exists() && root.get("spec").exists() => {
                Err(root.error("this object has no `kind`; add one, such as `kind: Deployment`"))
            }
            None => {
                self.strays.extend(root.entries().next().map(|_| root.place()));
                Ok(())
            }
        }
    }
}
