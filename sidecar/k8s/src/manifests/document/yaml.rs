//! Runs the YAML parser, which reads JSON too.

use std::borrow::Cow;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle};
use serde::de::IgnoredAny;

use super::builder::{Builder, Finished};
use super::too_deep;
use super::tree::Tree;
use crate::error::{Error, Place};

/// One part of a text.
pub(crate) enum Piece<'a> {
    /// A whole document. If it is a list, its items have come already and it holds none.
    Document(Tree),
    /// An item of a list, with the list's `kind` if the text has given it by then.
    Item(Tree, Option<&'a str>),
}

/// Hands each piece of `text` to `take`, in order.
pub(crate) fn parse(
    place: &Place,
    text: &str,
    take: &mut dyn FnMut(Piece) -> Result<(), Error>,
) -> Result<(), Error> {
    if text.contains('\0') {
        return Err(
            place.error("this is not text; save it as UTF-8, or as UTF-16 with a byte order mark")
        );
    }
    let text = tidied(text);
    let (mut builder, mut lines_before) = (Builder::default(), 0);
    for stream in streams(&text) {
        let refuse = |line: usize, problem: String| {
            let hint = stream.lines().nth(line.saturating_sub(1)).map_or("", hint);
            place.at(Some(lines_before + line)).error(format!("{problem}{hint}"))
        };
        for event in Parser::new_from_str(stream) {
            let (event, span) = event.map_err(|e| {
                if matches!(e.kind(), ErrorKind::RecursionLimitExceeded) {
                    return refuse(e.marker().line(), too_deep());
                }
                let problem = e.info().replace(char::is_control, " ");
                refuse(e.marker().line(), format!("not valid YAML or JSON: {problem}"))
            })?;
            let step = build(&mut builder, event, lines_before + span.start.line());
            match step.map_err(|problem| refuse(span.start.line(), problem))? {
                Some(Finished::Document(tree)) => take(Piece::Document(tree))?,
                Some(Finished::Item(tree, kind)) => take(Piece::Item(tree, kind.as_deref()))?,
                None => {}
            }
        }
        lines_before += stream.matches('\n').count();
    }
    Ok(())
}

fn build(builder: &mut Builder, event: Event, line: usize) -> Result<Option<Finished>, String> {
    match event {
        Event::Scalar { value, style, anchor_id, tag, .. } => {
            let null = matches!(style, ScalarStyle::Plain { .. })
                && matches!(&*value, "" | "~" | "null" | "Null" | "NULL")
                && tag.is_none_or(|tag| !tag.is_yaml_core_schema_tag("str"));
            builder.scalar((!null).then_some(&value), line, anchor_id)
        }
        Event::Alias { anchor_id, .. } => builder.alias(anchor_id),
        Event::SequenceStart { anchor_id, .. } => builder.start_list(line, anchor_id),
        Event::MappingStart { anchor_id, .. } => builder.start_map(line, anchor_id),
        Event::SequenceEnd { .. } | Event::MappingEnd { .. } => builder.end(),
        _ => Ok(None),
    }
}

/// Replaces what YAML would refuse or misread around the values.
///
/// Within a value only a control character is replaced, by one that is refused wherever that value is read.
fn tidied(text: &str) -> Cow<'_, str> {
    let is_control = |c| matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}');
    if !text.contains(|c| is_control(c) || c == '\u{feff}' || c == '\u{a0}') {
        return text.into();
    }
    let (mut tidy, mut in_quotes) = (String::with_capacity(text.len()), false);
    for (at, c) in text.char_indices() {
        let last = tidy.chars().next_back().unwrap_or('\n');
        in_quotes = (in_quotes != (c == '"' && last != '\\')) && !"\r\n".contains(c);
        match c {
            // The byte order marks that `cat` leaves between files.
            '\u{feff}' if "\r\n".contains(last) => {}
            // Indentation and the spaces beside punctuation, pasted from a web page.
            '\u{a0}' if !in_quotes && ("\r\n :,-[{".contains(last) || ends_a_word(&text[at..])) => {
                tidy.push(' ')
            }
            // Allowed in a JSON string, and found in ConfigMaps of mangled text.
            c if is_control(c) || c == '\u{feff}' => tidy.push(char::REPLACEMENT_CHARACTER),
            c => tidy.push(c),
        }
    }
    tidy.into()
}

/// Whether only spaces come before the next punctuation or the end of the line.
fn ends_a_word(rest: &str) -> bool {
    // Bounded, so that a long run of spaces is not read again from each one.
    let next = rest.chars().take(256).find(|c| !" \u{a0}".contains(*c));
    next.is_none_or(|next| "\r\n:#,]}".contains(next))
}

/// Advice for the usual reasons why a line is not YAML.
fn hint(line: &str) -> &'static str {
    if line.contains("{{") {
        "; render templates first, as with `helm template`"
    } else if line.trim_start().starts_with("```") {
        "; remove the Markdown fence"
    } else {
        ""
    }
}

/// Splits JSON objects that follow each other with no `---`, as `jq` prints them.
fn streams(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        if starts_an_object(text)
            && matches!(values.next(), Some(Ok(_)))
            && let Some((first, after)) = text.split_at_checked(values.byte_offset())
            && starts_an_object(after)
        {
            rest = Some(after);
            return Some(first);
        }
        Some(text)
    })
}

fn starts_an_object(text: &str) -> bool {
    text.trim_start().starts_with('{')
}
