//! Results to standard output, everything else to standard error.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;

use crate::failure::Failure;

/// Writes a result. A reader that has left, such as `head`, is no failure.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::failed(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a result as indented JSON.
pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print(&json(value)?)
}

/// What [`print_json`] writes.
pub(crate) fn json(value: &impl Serialize) -> Result<String, Failure> {
    Ok(serde_json::to_string_pretty(value).map_err(Failure::failed)? + "\n")
}

pub fn warn(message: &str) {
    report("warning", message);
}

pub fn error(message: &str) {
    report("error", message);
}

/// Further lines are indented, so that quoted input cannot pose as a message or a CI runner's command.
fn report(level: &str, message: &str) {
    let lines: Vec<_> = message.lines().map(plain).collect();
    // With standard error gone there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{level}: {}", lines.join("\n  | "));
}

/// `text` on one line, with every character that could steer a terminal spelled out.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn spells_out_control_characters_and_keeps_other_text() {
        assert_eq!(plain("é\u{1b}[2J\n\u{202e}x"), r"é\u{1b}[2J\n\u{202e}x");
    }
}
