use super::*;

fn read(text: &str) -> Result<Dataset, String> {
    let table = Table::parse(Path::new("t.csv"), text.into(), &HEADING);
    table.and_then(|table| read_table(&table, &Selection::default())).map_err(|e| e.to_string())
}

#[test]
fn a_spreadsheets_table_reads_like_a_plain_one() {
    let plain = read("time,job,failed,load\n60,web,1,0.5\n120,db,0,2\n").unwrap();
    let saved =
        "Load;FAILED;Job;Time\r\n0,5;TRUE;web;1970-01-01 00:01\r\n2;no;db;1970/01/01 00:02:00\r\n";
    assert_eq!(read(saved).unwrap().rows, plain.rows);
}

#[test]
fn names_the_line_and_the_cause() {
    for (text, error) in [
        ("time,failed,load\n1,0,1", "t.csv:1: the column job is missing"),
        ("time,job,load\n1,a,1", "t.csv:1: there is nothing to predict"),
        ("time,job,failed\n1,a,1", "t.csv:1: there is no column of features"),
        ("time,job,failed,load\n1,a,1,NaN", "t.csv:2: load \"NaN\" is not a number"),
        ("time,job,failed,load\n1,a,NaN,1", "t.csv:2: failed \"NaN\" is not 1 or 0"),
        ("time,job,failed,load\n1,a,,1", "t.csv:2: failed \"\" is empty"),
        ("time,job,failed_after,load\n1,a,-5,1", "t.csv:2: failed_after \"-5\" is not"),
        ("time,job,failed,load\nsoon,a,1,1", "t.csv:2: time \"soon\" is not"),
        ("spotwright_records,time,job,failed,load\n2,1,a,1,1", "\"2\" is not version 1"),
        ("start_s,outcome,job\n1,FAIL,1", "t.csv:1: the column end_s is missing"),
    ] {
        let found = read(text).unwrap_err();
        assert!(found.contains(error), "{found}");
    }
}

#[test]
fn a_run_that_starts_within_the_horizon_of_the_traces_end_has_no_label() {
    let header = "start_s,end_s,outcome,submit_s,job,scheduling_class,priority,cpu_request,mem_request,disk_request,different_machine,machine_cpu,machine_mem";
    let runs =
        ["0,50,FAIL", "0,150,EVICT", "0,50,KILL", "0,,RUNNING", "990,1000,FAIL", "990,,RUNNING"];
    let rows = runs.map(|run| format!("\n{run},0,7,0,0,0,0,0,0,1,1")).concat();
    let data = read(&format!("{header}{rows}")).unwrap();
    let labels: Vec<_> = data.rows.iter().map(|row| row.fails_within(Some(100))).collect();
    assert_eq!(labels, [Some(true), Some(false), Some(false), Some(false), None, None]);
}

#[test]
fn usage_features_look_only_back() {
    let data = read("job,day,step,cpu_pct,mem_pct\n1,1,287,1,8\n1,2,0,3,8\n1,2,1,90,9\n").unwrap();
    assert_eq!(data.rows[1].features, [3.0, 0.5, 0.2, 8.0, 0.0, 0.0]);
    assert_eq!((data.rows[1].next, data.rows[2].next), ([Some(90.0), Some(9.0)], [None; 2]));
}

#[test]
fn opens_records_of_version_1() {
    let data = read(include_str!("../../../../controllers/fixtures/records-v1.csv")).unwrap();
    assert_eq!((data.source, data.clusters.len()), (Source::Records, 1));
    assert!(data.features.iter().eq(spotwright_control::risk::features::names()));
    let row = &data.rows[0];
    assert_eq!(
        (row.fails_within(Some(300)), row.fails_within(Some(900))),
        (Some(false), Some(true))
    );
    assert_eq!(row.next, [Some(0.25), None]);
}
