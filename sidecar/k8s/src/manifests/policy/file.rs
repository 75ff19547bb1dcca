//! A SpotPolicy in a file.

use serde::Deserialize;
use serde::de::IgnoredAny;
use spotwright_core::Policy;

use super::PlanSettings;
use crate::error::{Error, Place};
use crate::manifests::document::{self, Field, Piece};
use crate::objects::value::{choice, text};

const API_VERSION: &str = "spotwright.io/v1alpha1";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyFile {
    api_version: IgnoredAny,
    kind: IgnoredAny,
    metadata: IgnoredAny,
    spec: PlanSettings,
    status: IgnoredAny,
}

impl PlanSettings {
    /// Reads a file that holds one SpotPolicy. Objects of other kinds are passed over.
    ///
    /// The settings are checked, so [`apply_to`](Self::apply_to) succeeds.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        let place = Place::whole(name);
        let mut settings = None;
        document::parse(&place, text, &mut |(Piece::Document(tree) | Piece::Item(tree, _))| {
            let root = Field::root(&tree, &place);
            if root.kind()?.is_some_and(|kind| kind.eq_ignore_ascii_case("SpotPolicy"))
                && settings.replace(read(root)?).is_some()
            {
                return Err(root.error("this is the file's second SpotPolicy; keep one"));
            }
            Ok(())
        })?;
        settings.ok_or_else(|| {
            place.error(format!(
                "there is no SpotPolicy here; start with `apiVersion: {API_VERSION}` and `kind: SpotPolicy`, and put the settings under `spec`"
            ))
        })
    }
}

fn read(root: Field) -> Result<PlanSettings, Error> {
    let version = root.get("apiVersion");
    let known = version.convert(|own| choice("apiVersion", text(own), &[(API_VERSION, ())]))?;
    known.ok_or_else(|| version.refuse(format!("is missing; write {API_VERSION}")))?;
    let settings = root.decode::<PolicyFile>()?.spec;
    let checked = settings.apply_to(&mut Policy::default());
    checked.map_err(|error| root.get("spec").at(&error.field).error(&error))?;
    Ok(settings)
}
