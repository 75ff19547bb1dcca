//! Every version of every stored format has a fixture that a test opens.

use std::path::Path;

use regex_lite::Regex;
use spotwright_tests::{read_text, repository};

use crate::pages::assert_none;
use crate::sources::{product, rust};

const TABLE: &str = "docs/contributing.md";

#[test]
fn each_version_of_each_stored_format_has_a_fixture_that_is_opened() {
    let table = read_text(TABLE);
    let version = Regex::new(r#"const \w*VERSION: \S+ = "?(\d+)"?;"#).unwrap();
    let fixture = Regex::new(r"\]\(\.\./([^)]+-v(\d+)\.[^)]+)\)").unwrap();
    let all = rust();
    let (mut formats, mut faults) = (0, Vec::new());
    for (source, text) in product() {
        let Some(newest) = version.captures(&text) else { continue };
        formats += 1;
        let row = table.lines().find(|row| row.contains(&format!("](../{source})")));
        let fixtures: Vec<_> = fixture.captures_iter(row.unwrap_or_default()).collect();
        for number in 1..=newest[1].parse::<u32>().unwrap() {
            let Some(path) = fixtures.iter().find(|link| link[2] == number.to_string()) else {
                faults.push(format!("{TABLE} links no fixture for version {number} of {source}"));
                continue;
            };
            let name = Path::new(&path[1]).file_name().unwrap().to_string_lossy();
            if !repository().join(&path[1]).is_file()
                || !all.iter().any(|(_, text)| text.contains(&*name))
            {
                faults.push(format!("{} is missing, or no test opens it", &path[1]));
            }
        }
    }
    assert!(formats >= 4, "the formats' versions are no longer found");
    assert_none(faults);
}
