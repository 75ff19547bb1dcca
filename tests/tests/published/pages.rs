//! The manual's pages.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use spotwright_tests::repository;

use crate::sources::files;

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

/// The READMEs, the changelog and everything under `docs/`.
pub fn pages() -> Vec<Page> {
    let mut paths = files(&repository().join("docs"), "md");
    paths.extend(
        ["README.md", "CHANGELOG.md", "benchmarks-data/README.md"]
            .map(|name| repository().join(name)),
    );
    paths.iter().map(|path| Page::read(path)).collect()
}

impl Page {
    pub fn read(path: &Path) -> Self {
        Self { path: path.into(), text: fs::read_to_string(path).unwrap() }
    }

    pub fn name(&self) -> String {
        self.path.strip_prefix(repository()).unwrap_or(&self.path).display().to_string()
    }

    pub fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }

    /// The commands in its `sh` blocks, each on one line and without its comment.
    pub fn shell_lines(&self) -> Vec<String> {
        let (mut script, mut inside) = (String::new(), false);
        for event in self.events() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    inside = matches!(&*language, "sh" | "bash");
                }
                Event::End(TagEnd::CodeBlock) => inside = false,
                Event::Text(text) if inside => script += &text,
                _ => {}
            }
        }
        let script = script.replace("\\\n", " ");
        let lines = script.lines().filter_map(|line| line.split(" #").next()).map(str::trim);
        lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect()
    }

    /// Those, and every span of inline code.
    pub fn code(&self) -> Vec<String> {
        let spans = self.events().filter_map(|event| match event {
            Event::Code(code) => Some(code.into_string()),
            _ => None,
        });
        spans.chain(self.shell_lines()).collect()
    }
}

#[track_caller]
pub fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}
