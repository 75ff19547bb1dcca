use std::os::unix::fs::{PermissionsExt, symlink};
use std::{fs, io};

use spotwright_market::{Snapshot, write_atomically};
use spotwright_optimizer::{Bytes, Millicores, NodeClass, Score};

use crate::{Folder, OFFERS, assert_refused, load};

/// Written by the first release. Never change it: add a file for each new version.
const VERSION_1: &str = include_str!("fixtures/snapshot-v1.json");

#[test]
fn opens_version_1_and_keeps_every_field() {
    let folder = Folder::new();
    let snapshot = Snapshot::read(&folder.file("v1.json", VERSION_1)).unwrap();
    let ireland = snapshot.markets.iter().find(|market| market.region == "eu-west-1").unwrap();
    let sold = ireland.instance_type("g5.xlarge").unwrap();
    let allocatable = sold.allocatable(&NodeClass::default());
    assert_eq!(
        (allocatable.cpu, allocatable.memory, allocatable.gpus()),
        (Millicores(3920), Bytes::from_mib(14_162), 1)
    );
    assert_eq!((sold.offerings[0].price.0, sold.offerings[0].cap), (0.45, Some(5)));
    assert_eq!(sold.scores.custom["checkout"], Score::measured(200.0));

    // Fields default when absent, so a renamed one would otherwise be lost in silence.
    snapshot.write(&folder.path("again.json")).unwrap();
    let json =
        |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap()["markets"].take();
    assert_holds(
        &json(&fs::read_to_string(folder.path("again.json")).unwrap()),
        &json(VERSION_1),
        "markets",
    );
}

fn assert_holds(new: &serde_json::Value, old: &serde_json::Value, at: &str) {
    match old {
        serde_json::Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_holds(&new[key], old, key))
        }
        serde_json::Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, old)| assert_holds(&new[index], old, at))
        }
        _ => assert_eq!(new, old, "{at}"),
    }
}

#[test]
fn several_regions_read_back_exactly_plain_or_gzipped() {
    let folder = Folder::new();
    let mut bundled = spotwright_benchmarks_data::market();
    bundled.instance_types.retain(|t| t.name.ends_with(".xlarge"));
    let snapshot = Snapshot::new(vec![load(OFFERS).unwrap(), bundled]);
    for name in ["market.json", "market.json.gz"] {
        snapshot.write(&folder.path(name)).unwrap();
        assert!(Snapshot::read(&folder.path(name)).unwrap() == snapshot, "{name}");
    }
    assert!(fs::read(folder.path("market.json.gz")).unwrap().starts_with(&[0x1f, 0x8b]));
}

#[test]
fn damage_is_named() {
    for (content, expected) in [
        (VERSION_1[..VERSION_1.len() / 2].to_owned(), "the snapshot is cut short"),
        (VERSION_1.replace("\"zones\":", "\"zones\""), "the snapshot is corrupt"),
        (VERSION_1.replace("0.45", "\"cheap\""), "the snapshot is corrupt"),
        (VERSION_1.replace("0.45", "0"), "g5.xlarge has the price 0"),
        (
            VERSION_1.replace("\"zone\": \"euw1-az1\"", "\"zone\": \"x\""),
            "a zone that the market does not list",
        ),
        (
            VERSION_1.replace("\"version\": 1", "\"version\": 2"),
            "has version 2, and this release reads version 1",
        ),
        (
            r#"{"format": "spotwright-market", "version": 2, "markets": 7}"#.into(),
            "upgrade Spotwright",
        ),
        (r#"{"hourlyCostUsd": 1}"#.into(), "is not a market snapshot"),
        ("[1]".into(), "is not a market snapshot"),
    ] {
        assert_refused(load(content), expected);
    }
}

#[test]
fn a_write_that_fails_halfway_leaves_the_old_file_and_nothing_else() {
    let folder = Folder::new();
    let path = folder.file("market.json", VERSION_1);
    let result = write_atomically(&path, |file| {
        file.write_all(&[b'x'; 100_000])?;
        assert_eq!(fs::read_to_string(&path)?, VERSION_1, "a kill here must find the old file");
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(!result.unwrap_err().is_bad_input());
    assert_eq!(fs::read_to_string(&path).unwrap(), VERSION_1);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn an_unsound_market_never_replaces_a_good_one() {
    let folder = Folder::new();
    let path = folder.file("market.json", VERSION_1);
    let mut market = load(OFFERS).unwrap();
    market.instance_types[0].offerings[0].price.0 = f64::NAN;
    assert_refused(Snapshot::new(vec![market]).write(&path), "not written");
    assert_refused(
        Snapshot::new(vec![spotwright_benchmarks_data::aws_market("eu-west-1")]).write(&path),
        "nothing is on sale",
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), VERSION_1);
}

#[test]
fn writes_through_a_link_and_keeps_permissions() {
    let folder = Folder::new();
    let (target, link) = (folder.file("target", "old"), folder.path("link"));
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    write_atomically(&link, |file| file.write_all(b"new")).unwrap();
    assert!(link.is_symlink());
    assert_eq!(
        (fs::read(&target).unwrap(), fs::metadata(&target).unwrap().permissions().mode() & 0o777),
        (b"new".into(), 0o640)
    );
}
