//! The JSON of `/api/v1/query` and `/api/v1/query_range`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::prometheus::Error;

/// Enough of a server's message to act on, and little enough for a status or a log line.
const MESSAGE_CHARS: usize = 300;

pub type Labels = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub at: DateTime<Utc>,
    /// May be NaN or infinite.
    pub value: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    pub labels: Labels,
    /// In the reply's order, which is oldest first. An instant query gives one; a native histogram gives none.
    pub samples: Vec<Sample>,
}

impl Series {
    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    /// The newest value, unless it is NaN or infinite.
    pub fn value(&self) -> Option<f64> {
        self.samples.last().map(|sample| sample.value).filter(|value| value.is_finite())
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    status: String,
    #[serde(borrow)]
    data: Option<Data<'a>>,
    error: Option<String>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    result_type: String,
    #[serde(borrow)]
    result: &'a RawValue,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(default)]
    metric: Labels,
    #[serde(borrow)]
    value: Option<Point<'a>>,
    #[serde(borrow, default)]
    values: Vec<Point<'a>>,
}

#[derive(Deserialize)]
struct Point<'a>(f64, #[serde(borrow)] Cow<'a, str>);

/// Reads a reply, live or saved. A scalar is one series with no labels.
pub fn parse_reply(text: &str) -> Result<Vec<Series>, Error> {
    let malformed = |error: serde_json::Error| Error::Malformed(shortened(&error.to_string()));
    let envelope: Envelope = serde_json::from_str(text).map_err(malformed)?;
    if envelope.status != "success" {
        return Err(Error::Refused(shortened(&envelope.error.unwrap_or(envelope.status))));
    }
    // The engine's own remarks on a query say nothing about missing data.
    if let Some(warning) = envelope.warnings.iter().flatten().find(|w| !w.starts_with("PromQL ")) {
        return Err(Error::Partial(shortened(warning)));
    }
    let data = envelope.data.ok_or_else(|| Error::Malformed("it has no `data`".into()))?;
    let result = data.result.get();
    let entries: Vec<Entry> = match data.result_type.as_str() {
        "vector" | "matrix" => {
            serde_json::from_str::<Option<_>>(result).map_err(malformed)?.unwrap_or_default()
        }
        "scalar" => {
            let value = Some(serde_json::from_str(result).map_err(malformed)?);
            vec![Entry { metric: Labels::new(), value, values: Vec::new() }]
        }
        other => {
            return Err(Error::Refused(format!("it gives a {}, not numbers", shortened(other))));
        }
    };
    let series = entries.into_iter().map(|entry| {
        let samples = entry.value.iter().chain(&entry.values).map(sample);
        Ok(Series { samples: samples.collect::<Result<_, _>>()?, labels: entry.metric })
    });
    series.collect()
}

fn sample(Point(seconds, text): &Point) -> Result<Sample, Error> {
    let at = DateTime::from_timestamp_millis((seconds * 1000.0).round() as i64)
        .ok_or_else(|| Error::Malformed(format!("{seconds:e} is not a time")))?;
    let value = text.parse().map_err(|_| {
        Error::Malformed(format!("\"{}\" at {at} is not a number", shortened(text)))
    })?;
    Ok(Sample { at, value })
}

fn shortened(message: &str) -> String {
    message.chars().take(MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn success(kind: &str, result: &str) -> Result<Vec<Series>, Error> {
        parse_reply(&format!(
            r#"{{"status":"success","data":{{"resultType":"{kind}","result":{result}}}}}"#
        ))
    }

    #[test]
    fn reads_a_range_with_its_labels_and_times() {
        let result =
            r#"[{"metric":{"job":"web"},"values":[[60,"1.5"],[120.25,"NaN"],[180,"+Inf"]]}]"#;
        let series = success("matrix", result).unwrap().remove(0);
        assert_eq!(series.label("job"), Some("web"));
        assert_eq!(series.samples[0].value, 1.5);
        assert_eq!(series.samples[1].at.timestamp_millis(), 120_250);
        assert!(series.samples[1].value.is_nan());
        assert_eq!(series.value(), None);
    }

    #[test]
    fn reads_vectors_scalars_and_empty_answers() {
        let vector = success("vector", r#"[{"metric":{},"value":[1,"2"]}]"#).unwrap();
        assert_eq!(vector, success("scalar", r#"[1,"2"]"#).unwrap());
        assert_eq!(vector[0].value(), Some(2.0));
        assert_eq!(success("vector", "[]"), Ok(Vec::new()));
        assert_eq!(success("vector", "null"), Ok(Vec::new()));
    }

    #[test]
    fn names_what_is_wrong_with_a_reply() {
        let refusal = r#"{"status":"error","errorType":"bad_data","error":"1:4: parse\nerror"}"#;
        assert_eq!(parse_reply(refusal), Err(Error::Refused("1:4: parse error".into())));
        assert!(matches!(parse_reply("<html>"), Err(Error::Malformed(_))));
        assert!(matches!(success("scalar", r#"[1e300,"2"]"#), Err(Error::Malformed(_))));
        assert!(matches!(success("scalar", r#"[1,"two"]"#), Err(Error::Malformed(_))));
        assert!(matches!(success("string", r#"[1,"2"]"#), Err(Error::Refused(_))));
    }

    #[test]
    fn an_answer_from_part_of_the_data_is_no_answer() {
        let warned = |warning: &str| {
            parse_reply(&format!(
                r#"{{"status":"success","warnings":["{warning}"],"data":{{"resultType":"vector","result":[]}}}}"#
            ))
        };
        assert_eq!(warned("store 2 is down"), Err(Error::Partial("store 2 is down".into())));
        assert_eq!(warned("PromQL warning: mixed histograms"), Ok(Vec::new()));
    }
}
