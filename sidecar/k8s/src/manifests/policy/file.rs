//! Reads a policy file against the schema that the CRD has, so that both take the same fields.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value};
use spotwright_optimizer::Policy;

use super::PlanSettings;
use crate::manifests::document;
use crate::manifests::document::{Field, Piece};
use crate::manifests::error::{Error, Place, quoted};

const API_VERSION: &str = "spotwright.io/v1alpha1";
/// Fields that only the controller reads.
const CLUSTER_FIELDS: [&str; 5] = ["nodePools", "mode", "provisioning", "rebalancing", "learning"];
/// Settings in percent, which may be written with the sign.
const PERCENT_FIELDS: [&str; 2] = ["maxPremium", "percentOff"];

impl PlanSettings {
    /// Reads a file that holds one SpotPolicy. Objects of other kinds are passed over.
    ///
    /// The settings are checked, so [`apply_to`](Self::apply_to) succeeds.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        let place = Place::whole(name);
        let mut settings = None;
        document::parse(&place, text, &mut |(Piece::Document(tree) | Piece::Item(tree, _))| {
            let root = Field::root(&tree, &place);
            let kind = if root.is_map() { root.get("kind")?.text()? } else { None };
            if kind.is_some_and(|kind| kind.eq_ignore_ascii_case("SpotPolicy"))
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
    root.only(&["apiVersion", "kind", "metadata", "spec", "status"])?;
    let version = root.get("apiVersion")?;
    version
        .choice(&[(API_VERSION, ())])?
        .ok_or_else(|| version.refuse(format!("is missing; write {API_VERSION}")))?;

    let generator =
        SchemaSettings::openapi3().with(|s| s.inline_subschemas = true).into_generator();
    let schema = generator.into_root_schema_for::<PlanSettings>();
    let spec = root.get("spec")?;
    let settings: PlanSettings =
        serde_json::from_value(fields(spec, schema.as_value(), &CLUSTER_FIELDS)?)
            .map_err(|e| spec.error(e))?;
    settings.apply_to(&mut Policy::default()).map_err(|e| find(spec, &e.field).error(&e))?;
    Ok(settings)
}

fn fields(map: Field, schema: &Value, passed_over: &[&str]) -> Result<Value, Error> {
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let names: Vec<_> =
        properties().map(|(name, _)| name.as_str()).chain(passed_over.iter().copied()).collect();
    map.only(&names)?;
    let mut values = Map::new();
    for (name, schema) in properties() {
        if let Some(field) = map.get(name)?.present() {
            values.insert(name.clone(), value(field, schema)?);
        }
    }
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        map.get(name)?.required_text()?;
    }
    Ok(values.into())
}

fn value(field: Field, schema: &Value) -> Result<Value, Error> {
    if let Some(choices) = schema["enum"].as_array() {
        let choices: Vec<_> =
            choices.iter().filter_map(Value::as_str).map(|name| (name, name)).collect();
        return Ok(field.choice(&choices)?.into());
    }
    Ok(match schema["type"].as_str() {
        Some("object") if schema["properties"].is_object() => fields(field, schema, &[])?,
        Some("object") => {
            let entry =
                |e: Field| Ok((e.key()?.to_owned(), value(e, &schema["additionalProperties"])?));
            field.entries()?.map(entry).collect::<Result<Map<_, _>, Error>>()?.into()
        }
        Some("array") if field.is_list() => {
            field.each(|item| value(item, &schema["items"]))?.into()
        }
        // As with a repeatable flag, one value needs no brackets.
        Some("array") => vec![value(field, &schema["items"])?].into(),
        Some("integer") => field.count()?.into(),
        Some("number") => number(field)?.into(),
        Some("boolean") => field.flag()?.into(),
        _ => field.required_text()?.into(),
    })
}

fn number(field: Field) -> Result<f64, Error> {
    let text = field.required_text()?;
    let in_percent = PERCENT_FIELDS.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
    let digits = text.strip_suffix('%').filter(|_| in_percent).unwrap_or(text);
    let number = digits.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| {
        field.refuse(format!(
            "{} is not a number; write one such as 0.25, with no unit",
            quoted(text)
        ))
    })
}

/// The deepest field that exists on a dotted path.
fn find<'a>(spec: Field<'a>, path: &'a str) -> Field<'a> {
    path.split('.').fold(spec, |field, step| {
        let item = step.parse().ok().and_then(|index| field.items().ok()?.nth(index));
        item.or_else(|| field.get(step).ok()).unwrap_or(field)
    })
}
