//! The risk agent's records, read back as training reads them.

use std::fs;
use std::path::Path;

use chrono::{DateTime, TimeDelta};
use spotwright_control::risk::{Record, Recorder, Sighting, features};
use spotwright_controllers::risk::records::{LIMITS, Limits, append};

use crate::risk::{Dataset, Selection};

/// A pod that is seen in this hour, and fails a minute later.
fn row(hour: i64) -> Vec<Record> {
    let (uid, workload) = ("1".into(), "default/Odd,\"Kind/web".into());
    let features = features::values(&Default::default(), &Default::default());
    let pods = [Sighting { uid: &uid, workload: &workload, features: &features, uses: [None; 2] }];
    let (mut recorder, at) = (Recorder::default(), DateTime::UNIX_EPOCH + TimeDelta::hours(hour));
    recorder.round(&pods, &[], at);
    recorder.round(&[], &[(uid.clone(), at + TimeDelta::minutes(1))], at + TimeDelta::minutes(2));
    recorder.close()
}

fn hours(folder: &Path) -> Vec<f64> {
    let data = Dataset::read(&[folder.into()], &Selection::default()).unwrap();
    assert!(data.rows.iter().all(|row| (row.failed_after, row.watched_for) == (Some(60.0), 120.0)));
    data.rows.iter().map(|row| row.time / 3600.0).collect()
}

#[test]
fn the_oldest_rows_give_way_and_other_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), [b'x'; 5000]).unwrap();
    for hour in 0..100 {
        append(folder.path(), "c", &row(hour), Limits { file_bytes: 1000, folder_bytes: 3000 })
            .unwrap();
    }
    let sizes = fs::read_dir(folder.path()).unwrap().map(|f| f.unwrap().metadata().unwrap().len());
    assert!((6500..=8000).contains(&sizes.sum::<u64>()));
    assert!(hours(folder.path()).ends_with(&[97.0, 98.0, 99.0]));
}

#[test]
fn goes_on_after_a_crash_in_mid_line_under_the_header_of_version_1() {
    let folder = tempfile::tempdir().unwrap();
    append(folder.path(), "c", &row(1), LIMITS).unwrap();
    let path = folder.path().join("records-v1-19700101T010000Z.csv");
    let text = fs::read_to_string(&path).unwrap();
    assert_eq!(
        text.lines().next(),
        include_str!("../../../../controllers/fixtures/records-v1.csv").lines().next()
    );
    fs::write(&path, text + "1,c,1970-").unwrap();
    append(folder.path(), "c", &row(2), LIMITS).unwrap();
    assert_eq!(hours(folder.path()), [1.0, 2.0]);
}
