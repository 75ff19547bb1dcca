//! A document for a pull request or a ticket.

use itertools::Itertools;
use spotwright_server::terminal::plain;

use super::document::{Block, Document, Table};

/// GitHub refuses a comment of over 65,536 characters, so unbounded text is cut.
const MAX_WARNINGS: usize = 20;
const MAX_TEXT_CHARS: usize = 400;

impl Document {
    pub fn to_markdown(&self) -> String {
        let mut parts: Vec<_> = self.written().map(block).collect();
        if !self.warnings.is_empty() {
            let shown = self.warnings.iter().take(MAX_WARNINGS).map(|warning| escape(warning));
            let hidden = self.warnings.len().saturating_sub(MAX_WARNINGS);
            let items = shown.chain((hidden > 0).then(|| format!("and {hidden} more")));
            parts.extend(["### Warnings".into(), items.map(|item| format!("- {item}")).join("\n")]);
        }
        parts.join("\n\n") + "\n"
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Title(text) => format!("## {}", escape(text)),
        Block::Heading(text) => format!("### {}", escape(text)),
        Block::Facts(facts) => {
            let escaped = facts.iter().map(|(label, text)| (escape(label), escape(text)));
            escaped.map(|(label, text)| format!("- **{label}:** {text}")).join("\n")
        }
        Block::Table(content) => table(content),
        // Indented, since no text can end such a block as a fence could.
        Block::Code(lines) => lines.iter().map(|line| format!("    {}", plain(line))).join("\n"),
        Block::Figure(_) => String::new(),
    }
}

fn table(table: &Table) -> String {
    let header = table.columns.iter().map(|(header, _)| escape(header)).join(" | ");
    let rule =
        table.columns.iter().map(|(_, numeric)| if *numeric { "--:" } else { "---" }).join(" | ");
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| escape(cell)).join(" | "));
    let lines = [header, rule].into_iter().chain(rows).map(|cells| format!("| {cells} |"));
    lines.chain(table.rest.iter().map(|rest| format!("\n{}", escape(rest)))).join("\n")
}

/// Names come from a pull request, so none may become markup, a link, a mention or an emoji.
fn escape(text: &str) -> String {
    /// A zero-width space. GitHub finds links and mentions after it has removed backslashes.
    const BREAK: &str = "&#8203;";
    let text = plain(text);
    let mut escaped = String::new();
    let mut chars = text.chars().peekable();
    for _ in 0..MAX_TEXT_CHARS {
        let Some(c) = chars.next() else { return escaped };
        let joined = chars.peek().is_some_and(|next| *next != ' ');
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            '#' => escaped += &format!("\\#{BREAK}"),
            '@' | ':' if joined => escaped += &format!("{c}{BREAK}"),
            '.' if escaped.to_ascii_lowercase().ends_with("www") => escaped += &format!("{BREAK}."),
            _ => escaped.push(c),
        }
    }
    if chars.next().is_some() {
        escaped.push('…');
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_text_stays_text() {
        assert_eq!(escape("a|b\n<img> [x](y) `z`"), r"a\|b\\n&lt;img&gt; \[x\](y) \`z\`");
        assert_eq!(
            escape("@team #1 https://a www.b"),
            r"@&#8203;team \#&#8203;1 https:&#8203;//a www&#8203;.b"
        );
        assert_eq!(
            escape("default/Deployment/web-1: c7i.large"),
            "default/Deployment/web-1: c7i.large"
        );
        assert_eq!(escape(&"é".repeat(500)).chars().count(), MAX_TEXT_CHARS + 1);
    }
}
