//! The commands and flags, from the binary's own help.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use spotwright_tests::{Run, spotwright};

/// Each command's help, by its words after `spotwright`. A parent comes before its subcommands.
pub static HELP: LazyLock<Vec<(Vec<String>, String)>> = LazyLock::new(|| help_from(Vec::new()));

fn help_from(words: Vec<String>) -> Vec<(Vec<String>, String)> {
    let help = spotwright().args(&words).arg("-h").succeeds();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names =
        names.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    let below: Vec<_> =
        names.flat_map(|name| help_from([&words[..], &[name.into()]].concat())).collect();
    [vec![(words, help)], below].concat()
}

pub fn page() -> String {
    let mut page =
        "# Command reference\n\nThe binary's own help, written here by `tests/reference-pages`. \
        [The command line](../cli.md) explains the output.\n"
            .to_owned();
    let mut first_shown = BTreeMap::new();
    for (words, help) in HELP.iter() {
        let name = [&["spotwright".to_owned()], &words[..]].concat().join(" ");
        let shorten = |section: &'static str| {
            let heading = section
                .lines()
                .next()
                .filter(|line| line.ends_with(':') && section.lines().count() > 3);
            let first = first_shown.entry(section).or_insert_with(|| name.clone());
            match heading.filter(|_| *first != name) {
                Some(heading) => format!("{heading}\n  As for `{first}`"),
                None => section.lines().map(str::trim_end).collect::<Vec<_>>().join("\n"),
            }
        };
        let sections: Vec<_> = help.trim().split("\n\n").map(shorten).collect();
        page += &format!("\n## {name}\n\n```text\n{}\n```\n", sections.join("\n\n"));
    }
    page
}
