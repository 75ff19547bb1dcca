//! The services and messages, from the protocol's descriptors and comments.

use std::process::Command;

use serde_json::{Value, json};
use spotwright_tests::{Run, repository, tool};

use super::{cell, text};

// Field numbers in descriptor.proto, of which the path to a comment is made.
const MESSAGES: usize = 4;
const SERVICES: usize = 6;
const MEMBERS: usize = 2;

pub fn page() -> String {
    let mut buf = Command::new(tool("buf"));
    let image = buf.words("build --output=-#format=json").arg(repository().join("proto")).json();
    let (mut services, mut messages) = (Vec::new(), Vec::new());
    for file in list(&image["file"]) {
        let each = |kind: &str| list(&file[kind]).iter().enumerate();
        services.extend(each("service").map(|(at, own)| service(file, at, own)));
        messages.extend(each("messageType").map(|(at, own)| message(file, at, own)));
    }
    services.sort();
    messages.sort();
    format!(
        "# gRPC reference\n\nThe package [`spotwright.v1`](../../proto/spotwright/v1), written here by \
         `tests/reference-pages`. Fields have their JSON names, and in JSON 64-bit integers are strings. \
         [The gRPC service](../grpc.md) explains its use.\n\n## Services\n{}\n## Messages\n{}",
        services.concat(),
        messages.concat()
    )
}

fn service(file: &Value, at: usize, service: &Value) -> String {
    let mut section = heading(file, service, &[SERVICES, at])
        + "| Call | Request | Reply | Meaning |\n|---|---|---|---|\n";
    for (index, call) in list(&service["method"]).iter().enumerate() {
        section += &format!(
            "| `{}` | {} | {}{} | {} |\n",
            text(&call["name"]),
            link(&call["inputType"]),
            if call["serverStreaming"] == true { "stream of " } else { "" },
            link(&call["outputType"]),
            comment(file, &[SERVICES, at, MEMBERS, index])
        );
    }
    section
}

fn message(file: &Value, at: usize, message: &Value) -> String {
    let mut section =
        heading(file, message, &[MESSAGES, at]) + "| Field | Type | Meaning |\n|---|---|---|\n";
    for (index, field) in list(&message["field"]).iter().enumerate() {
        let is_its_entry = |entry: &&Value| {
            text(&field["typeName"]).ends_with(&format!(".{}", text(&entry["name"])))
        };
        let kind = match list(&message["nestedType"]).iter().find(is_its_entry) {
            Some(entry) => format!("map of {}", element(&entry["field"][1])),
            None if field["label"] == "LABEL_REPEATED" => format!("list of {}", element(field)),
            None if field["proto3Optional"] == true => format!("optional {}", element(field)),
            None => element(field),
        };
        let meaning = comment(file, &[MESSAGES, at, MEMBERS, index]);
        section += &format!("| `{}` | {kind} | {meaning} |\n", text(&field["jsonName"]));
    }
    section
}

fn heading(file: &Value, item: &Value, path: &[usize]) -> String {
    format!("\n### {}\n\n{}\n\n", text(&item["name"]), comment(file, path))
}

fn element(field: &Value) -> String {
    match text(&field["type"]) {
        "TYPE_MESSAGE" => link(&field["typeName"]),
        scalar => scalar.trim_start_matches("TYPE_").to_lowercase(),
    }
}

fn link(full_name: &Value) -> String {
    let name = text(full_name).rsplit('.').next().unwrap();
    format!("[{name}](#{})", name.to_lowercase())
}

fn comment(file: &Value, path: &[usize]) -> String {
    let place =
        list(&file["sourceCodeInfo"]["location"]).iter().find(|place| place["path"] == json!(path));
    cell(place.map_or("", |place| text(&place["leadingComments"])))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
