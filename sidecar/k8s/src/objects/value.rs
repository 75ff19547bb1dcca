//! Checks of single values that the API's types leave as text or as any number.

use std::fmt::Display;

use chrono::DateTime;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use spotwright_core::time::Time;

use crate::error::{Error, quoted};

/// Go leaves a text empty where it means none.
pub(crate) fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

/// Empty where there is none.
pub(crate) fn text(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

pub(crate) fn amount(quantity: &Option<Quantity>) -> &str {
    quantity.as_ref().map_or("", |quantity| &quantity.0)
}

pub fn instant(time: &Option<meta::Time>) -> Option<Time> {
    DateTime::from_timestamp_millis(time.as_ref()?.0.as_millisecond())
}

/// `None` for empty text. The error of `read` reads on from the field's name.
pub(crate) fn parse<T, E: Display>(
    field: &str,
    text: &str,
    read: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, Error> {
    let value = (!text.is_empty()).then(|| read(text)).transpose();
    value.map_err(|problem| Error::of(field, text, problem))
}

/// One of `choices`, in any letter case.
pub(crate) fn choice<T: Copy>(
    field: &str,
    text: &str,
    choices: &[(&str, T)],
) -> Result<Option<T>, Error> {
    parse(field, text, |text| {
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!("{} is not valid; choose from {}", quoted(text), names.join(", "))
        })
    })
}

/// A whole number from `least` to `most`. As in kubectl's YAML, `3.0` and `1_000` are whole.
pub(crate) fn whole_number(text: &str, least: i64, most: i64) -> Result<i64, String> {
    let number = text.replace('_', "").parse::<f64>().ok().filter(|n| n.fract() == 0.0);
    let number = number.map(|n| n as i64).filter(|n| (least..=most).contains(n));
    number.ok_or_else(|| format!("{} is not a whole number from {least} to {most}", quoted(text)))
}

/// Checks that a count is from `least` to `most`.
pub(crate) fn count_within(
    field: &str,
    count: Option<i32>,
    least: u32,
    most: u32,
) -> Result<Option<u32>, Error> {
    let text = count.map(|count| count.to_string()).unwrap_or_default();
    parse(field, &text, |text| whole_number(text, least.into(), most.into()).map(|n| n as u32))
}

pub(crate) fn count(field: &str, count: Option<i32>) -> Result<Option<u32>, Error> {
    count_within(field, count, 0, i32::MAX.unsigned_abs())
}
