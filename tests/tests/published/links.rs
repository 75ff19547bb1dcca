//! Links between pages, and to files.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::PathBuf;

use pulldown_cmark::{Event, Tag, TagEnd};
use spotwright_tests::repository;

use crate::pages::{Page, assert_none, pages};

/// Each link into the checkout, as its file and its anchor.
fn links(page: &Page) -> Vec<(PathBuf, String)> {
    let targets = page.events().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    let resolve = |target: &str| match target.split_once('#').unwrap_or((target, "")) {
        ("", anchor) => (page.path.clone(), anchor.to_owned()),
        (file, anchor) => (page.path.with_file_name(file), anchor.to_owned()),
    };
    targets.filter(|target| !target.contains("://")).map(|target| resolve(&target)).collect()
}

/// The anchors that GitHub gives the headings.
fn anchors(page: &Page) -> Vec<String> {
    let (mut headings, mut inside) = (Vec::<String>::new(), false);
    for event in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                inside = true;
                headings.push(String::new());
            }
            Event::End(TagEnd::Heading(_)) => inside = false,
            Event::Text(text) | Event::Code(text) if inside => {
                *headings.last_mut().unwrap() += &text
            }
            _ => {}
        }
    }
    let kept = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let anchor =
        |text: &String| text.to_lowercase().replace(' ', "-").chars().filter(kept).collect();
    headings.iter().map(anchor).collect()
}

fn broken(page: &Page) -> Vec<String> {
    let leads_nowhere = |(file, anchor): &(PathBuf, String)| {
        !file.exists() || !(anchor.is_empty() || anchors(&Page::read(file)).contains(anchor))
    };
    let describe = |(file, anchor): (PathBuf, String)| {
        format!("{}: there is no {}#{anchor}", page.name(), file.display())
    };
    links(page).into_iter().filter(leads_nowhere).map(describe).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    assert_none(pages().iter().flat_map(broken));
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.md");
    fs::write(&path, "# A `b`, c\n[ok](#a-b-c) [ok](page.md) [no](#a) ![no](gone.png)").unwrap();
    assert_eq!(broken(&Page::read(&path)).len(), 2);
}

#[test]
fn every_page_can_be_reached_from_the_readme() {
    let mut waiting = VecDeque::from([repository().join("README.md")]);
    let mut reached = BTreeSet::new();
    while let Some(path) = waiting.pop_front() {
        let is_page = path.extension().is_some_and(|extension| extension == "md");
        if is_page && path.canonicalize().is_ok_and(|path| reached.insert(path)) {
            waiting.extend(links(&Page::read(&path)).into_iter().map(|(file, _)| file));
        }
    }
    let lost =
        pages().into_iter().filter(|page| !reached.contains(&page.path.canonicalize().unwrap()));
    assert_none(lost.map(|page| format!("nothing leads to {}", page.name())));
}
