//! Traces as people save them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use spotwright_tests::{Json, Run, temporary_file};

use crate::traces::{command, json};

const CLEAN: &str = "timestamp,requests
2026-02-21T23:58:00Z,10
2026-02-21T23:59:00Z,12.5
2026-02-22T00:00:00Z,11
";

fn read(content: impl AsRef<[u8]>) -> Value {
    json("forecast", temporary_file(content).path())
}

#[test]
fn other_spellings_read_the_same_as_a_clean_file() {
    let clean = read(CLEAN);
    assert_eq!(clean["actuals"], json!([10.0, 12.5, 11.0]));
    assert_eq!(clean["timestamps"][2], "2026-02-22T00:00:00Z");
    let mut gzipped = GzEncoder::new(Vec::new(), Compression::fast());
    gzipped.write_all(CLEAN.as_bytes()).unwrap();
    assert_eq!(read(gzipped.finish().unwrap()), clean);
    for text in [
        "\u{feff}Traffic\r\nDate;22.02.2026\r\n\r\nTimestamp;Requests\r\n21.02.2026 23:58;10\r\n21.02.2026 23:59;12,5\r\n22.02.2026 00:00;11\r\n",
        "sep=,\n\"Time\",\"sum(rate(x[1m]))\"\n1771718280000,10\n1771718340000,12.5\n1771718400000,11\n",
        "Requests\tDate\tTime\thost\n10\t2/21/26\t11:58 PM\ta\n12.5\t2/21/26\t11:59 PM\ta\n11\t2/22/26\t12:00 AM\ta\n",
        "ds|y\n22 Feb 2026 00:58 +01:00|10\n22 Feb 2026 00:59 +01:00|12.5\n22 Feb 2026 01:00 +01:00|11\n",
        "time,value\n1771718280,10\n1771718340.2,12.5\n1771718340.2,12.5\n1771718399.9,11\n",
        r#"{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[1771718280,"10"],[1771718340,"12.5"],[1771718400,"11"]]}]}}"#,
    ] {
        assert_eq!(read(text), clean, "{text}");
    }
}

#[test]
fn unsorted_rows_are_sorted_with_a_warning() {
    let reply = read("timestamp,requests\n120,3\n0,1\n60,2\n");
    assert_eq!(reply["actuals"], json!([1.0, 2.0, 3.0]));
    assert!(reply["warnings"][0].text().contains("sorted"));
}

#[test]
fn three_decimals_throughout_are_fractions_with_a_warning() {
    let reply = read("timestamp;requests\n0;1.385\n60;1.524\n");
    assert_eq!(reply["actuals"], json!([1.385, 1.524]));
    assert!(reply["warnings"][0].text().contains("fraction or thousands"));
}

#[test]
fn a_gap_is_left_out_and_is_not_taken_for_zero() {
    let gappy = temporary_file("timestamp,requests\n0,8\n300,8\n600,NaN\n900,\n3000,8\n3300,8\n");
    let reply = json("forecast", gappy.path());
    assert_eq!(reply["forecasts"], json!([null, 8.0, 8.0, 8.0, 8.0, 8.0]));
    assert_eq!(reply["trace"]["stepSeconds"], 300.0);
    assert_eq!(reply["trace"]["missingSteps"], 8);
    let replay = json("replay scaling --min-replicas 10 --max-replicas 10", gappy.path());
    assert_eq!(replay["strategies"][2]["replicaMinutes"].number().round(), 200.0);
}

#[test]
fn one_of_several_columns_can_be_chosen() {
    let wide = temporary_file("time,web,api\n0,1,5\n60,2,6\n");
    command("forecast", wide.path()).refuses("choose one of web, api with --column");
    assert_eq!(json("forecast --column API", wide.path())["actuals"], json!([5.0, 6.0]));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    for (rows, message) in [
        ("0,1\n60,many\n", ":3: requests \"many\" is not a number"),
        ("0,1\n60,-2\n", ":3: requests \"-2\" is not a number"),
        ("0,1\n60,1e300\n", ":3: the value at 1970-01-01T00:01:00Z is 1e300"),
        ("0,987\n60,1.524\n", ":3: requests \"1.524\" could be a fraction or thousands"),
        ("0,1\nlater,2\n", ":3: \"later\" is not a time"),
        ("0,1\n60,2\n60,3\n", ":4: 1970-01-01T00:01:00Z has two different values"),
        ("0,1\n60,1\n120,1\n210,1\n", ":5: 1970-01-01T00:03:30Z follows"),
        ("0,1\n60,1\n1771718400,1\n", "limit of 2,000,000 steps"),
        ("0,1\n", "at least two values"),
    ] {
        command("forecast", temporary_file(format!("timestamp,requests\n{rows}")).path())
            .refuses(message);
    }
    command("forecast", temporary_file("0,1\n60,2\n").path()).refuses("such as timestamp,requests");
}

#[test]
fn the_table_shows_the_errors_and_the_next_forecast() {
    let table = command("forecast", temporary_file(CLEAN).path()).succeeds();
    assert!(table.contains("last-value") && table.contains("2026-02-22T00:01:00Z"), "{table}");
}
