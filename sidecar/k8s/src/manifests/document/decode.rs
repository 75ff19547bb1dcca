//! Decodes a tree into any serde type, as leniently as people write manifests.
//!
//! Field names and fixed values may be in any letter case, and a scalar is whatever its field wants.

use k8s_openapi::jiff::Timestamp;
use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::tree::Data;
use super::{Field, schema};
use crate::error::{Error, quoted};
use crate::objects::value::{choice, whole_number};

type Visited<'de, V> = Result<<V as Visitor<'de>>::Value, Error>;

impl<'a> Field<'a> {
    pub fn decode<T: DeserializeOwned>(self) -> Result<T, Error> {
        T::deserialize(self).map_err(|error| self.locate(error))
    }

    /// Decodes the value and converts it. An error of either step gets its line.
    pub fn convert<K: DeserializeOwned, T>(
        self,
        convert: impl FnOnce(&K) -> Result<T, Error>,
    ) -> Result<T, Error> {
        convert(&self.decode()?).map_err(|error| self.locate(error))
    }

    fn or_empty<T: Default>(self, value: Result<T, Error>) -> Result<T, Error> {
        if self.is_lenient { Ok(value.unwrap_or_default()) } else { value }
    }

    /// Empty for a null.
    fn text(self) -> Result<&'a str, Error> {
        match self.scalar() {
            Some(text) => self.printable(text),
            None => self.expect(false, "text").map(|()| ""),
        }
    }

    fn printable(self, text: &'a str) -> Result<&'a str, Error> {
        let is_garbled = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
        if !self.is_lenient && text.contains(is_garbled) {
            let problem = "holds a control character or bytes that are not UTF-8";
            return Err(self.refuse(format!("{} {problem}", quoted(text))));
        }
        Ok(text)
    }

    fn expect(self, is_right: bool, wanted: &str) -> Result<(), Error> {
        let passes = is_right || !self.exists() || self.is_lenient;
        if passes { Ok(()) } else { Err(self.wrong_type(wanted)) }
    }

    fn integer(self, least: i64, most: i64) -> Result<i64, Error> {
        self.or_empty(whole_number(self.text()?, least, most).map_err(|why| self.refuse(why)))
    }
}

impl<'de> Deserializer<'de> for Field<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        match self.data {
            Data::Null => visitor.visit_unit(),
            Data::Scalar(text) => visitor.visit_str(text),
            Data::List(_) => self.deserialize_seq(visitor),
            Data::Map(_) => self.deserialize_map(visitor),
        }
    }

    /// kubectl reads YAML 1.1, where `yes` and `on` are true.
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_bool(match self.text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "y" => true,
            "false" | "no" | "off" | "n" | "" => false,
            _ => self.or_empty(Err(self.wrong_type("true or false")))?,
        })
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_i64(self.integer(i32::MIN.into(), i32::MAX.into())?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_i64(self.integer(0, i32::MAX.into())?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_i64(self.integer(i64::MIN, i64::MAX)?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        let text = self.text()?;
        let digits = text.strip_suffix('%').filter(|_| schema::is_in_percent(self.name));
        let number = digits.unwrap_or(text).trim().parse().ok().filter(|n: &f64| n.is_finite());
        let advice = "is not a number; write one such as 0.25, with no unit";
        visitor.visit_f64(number.ok_or_else(|| self.refuse(format!("{} {advice}", quoted(text))))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_str(self.text()?)
    }

    /// Empty text counts as absent, as it does in Go.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        let is_given = self.exists() && self.scalar() != Some("");
        if is_given { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Visited<'de, V> {
        let text = match name {
            // It may be an expression over several lines.
            "Quantity" => self.scalar().map_or_else(|| self.text(), Ok)?,
            // Dumps are often redacted, and that a time is given says more than which.
            "Time" => (self.scalar().filter(|text| text.parse::<Timestamp>().is_ok()))
                .unwrap_or("1970-01-01T00:00:00Z"),
            _ => return visitor.visit_newtype_struct(self),
        };
        visitor.visit_newtype_struct(StrDeserializer::new(text))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        let lone = self.exists() && !self.is_list() && schema::needs_no_brackets(self.name);
        self.expect(self.is_list() || lone, "a list")?;
        visitor.visit_seq(SeqDeserializer::new(self.items().chain(lone.then_some(self))))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        self.expect(self.is_map(), "a map")?;
        let entries = schema::map_entries(self).into_iter().map(|entry| (Key(entry), entry));
        visitor.visit_map(MapDeserializer::new(entries)).map_err(|error| self.locate(error))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Visited<'de, V> {
        self.expect(self.is_map(), "a map")?;
        let entries = schema::entries(self, name, fields)?.into_iter();
        visitor.visit_map(MapDeserializer::new(entries)).map_err(|error| self.locate(error))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Visited<'de, V> {
        let choices: Vec<_> = variants.iter().map(|name| (*name, *name)).collect();
        let chosen = choice(self.name, self.text()?, &choices).map_err(|e| self.locate(e))?;
        visitor.visit_enum(StrDeserializer::new(chosen.ok_or_else(|| self.refuse("is missing"))?))
    }

    forward_to_deserialize_any! {
        i8 i16 i128 u8 u16 u64 u128 f32 char str bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

/// The key that a value stands under.
struct Key<'a>(Field<'a>);

impl<'de> Deserializer<'de> for Key<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        visitor.visit_str(self.0.printable(self.0.name.trim())?)
    }

    /// Only a struct that keeps its unknown fields asks a map for identifiers.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Visited<'de, V> {
        match schema::field_of_open_struct(self.0)? {
            Some(name) => visitor.visit_str(name),
            None => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Field<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl IntoDeserializer<'_, Error> for Key<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
