use std::io::Write;

use flate2::write::GzEncoder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spotwright_market::Snapshot;
use spotwright_optimizer::{Bytes, CapacityType, Millicores, Score};

use crate::{Folder, OFFERS, assert_refused, load};

#[test]
fn reads_prices_caps_bands_and_sizes() {
    let market = load(OFFERS).unwrap();
    assert_eq!(
        (market.region.as_str(), market.zones.len(), market.estimated()),
        ("eu-west-1", 3, false)
    );
    let offerings = |name| {
        let offerings = market.instance_type(name).unwrap().offerings.iter();
        offerings
            .map(|o| (o.capacity_type, o.price.0, o.cap, o.risk, o.placement_score))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        offerings("c7a.8xlarge"),
        [
            (CapacityType::Spot, 1.125, Some(5), None, Some(3)),
            (CapacityType::OnDemand, 1.762, None, None, None)
        ]
    );
    assert_eq!(
        offerings("m6i.large")[2],
        (CapacityType::Spot, 0.0398, Some(0), Some(0.025), Some(1))
    );
    assert_eq!(offerings("m1.small")[0].3, Some(0.175));
    assert_eq!(market.instance_type("m1.small").unwrap().memory, Bytes::from_mib(1740));
}

#[test]
fn three_columns_in_any_order_are_enough() {
    let market = load("SpotPrice,AZ,InstanceType\n0.04,use2-az1,c7g.large\n").unwrap();
    let mut sold = market.instance_types[0].clone();
    assert_eq!(
        (market.region.as_str(), sold.offerings.len(), sold.offerings[0].cap),
        ("us-east-2", 1, None)
    );
    sold.offerings.clear();
    assert_eq!(Some(sold), spotwright_benchmarks_data::instance_type("c7g.large"));
}

#[test]
fn the_files_coremark_is_never_mixed_with_bundled_scores() {
    let market = load("InstanceType,AZ,SpotPrice,CoreMark\nm6i.xlarge,euw1-az1,0.1,100\nc7i.large,euw1-az1,0.1,\n").unwrap();
    let score = |name| market.instance_type(name).unwrap().scores.cpu;
    assert_eq!((score("m6i.xlarge"), score("c7i.large")), (Some(Score::measured(100.0)), None));
    assert!((market.reference.cpu.unwrap().value - 100.0).abs() < 1e-9);
}

#[test]
fn an_unknown_type_needs_its_size() {
    let header = "InstanceType,AZ,SpotPrice,vCPU,Memory\n";
    let market =
        load(format!("{header}q1.big,euw1-az1,0.1,6,10.5\nq2.big,euw1-az1,0.1,,\n")).unwrap();
    let [sold] = market.instance_types.as_slice() else { panic!("only q1.big has a size") };
    assert_eq!((sold.cpu, sold.memory), (Millicores(6000), Bytes::from_mib(10_752)));
    assert!(market.notes[0].contains("q2.big"));
    assert_refused(
        load(format!("{header}q2.big,euw1-az1,0.1,,\n")),
        "lack q2.big; give vCPU and Memory",
    );
}

#[test]
fn files_as_people_save_them_read_as_the_clean_one() {
    let semicolons = OFFERS.lines().map(|line| {
        let cells = line
            .split(',')
            .enumerate()
            .map(|(at, cell)| if at == 0 { cell.into() } else { cell.replace('.', ",") });
        cells.collect::<Vec<String>>().join(";") + "\n"
    });
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(OFFERS.as_bytes()).unwrap();
    let marked = format!("\u{feff}{OFFERS}");
    let variants: [(&str, Vec<u8>); 11] = [
        ("UTF-16LE", marked.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("UTF-16BE", marked.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("BOM", marked.into()),
        ("CRLF", OFFERS.replace('\n', "\r\n").into()),
        ("tabs", OFFERS.replace(',', "\t").into()),
        ("spaces", OFFERS.replace(',', " , ").into()),
        ("decimal commas", semicolons.collect::<String>().into()),
        ("capitals", OFFERS.to_uppercase().into()),
        ("title", format!("Offers, Ireland; February\n\n{OFFERS}").into()),
        ("blank rows", OFFERS.replace('\n', "\n\n,,,\n").into()),
        ("gzip", gzip.finish().unwrap()),
    ];
    let clean = load(OFFERS).unwrap();
    for (name, bytes) in variants {
        assert_eq!(load(bytes).unwrap(), clean, "{name}");
    }
}

#[test]
fn a_bad_value_is_named_with_its_line_and_column() {
    for (good, bad, expected) in [
        ("0.0398", "0", "market.csv:3: SpotPrice \"0\" is not a price"),
        ("0.0398", "NaN", "market.csv:3: SpotPrice \"NaN\" is not a price"),
        ("0.0398", "", "market.csv:3: SpotPrice \"\" is empty"),
        ("1.762", "-1.762", "market.csv:4: OndemandPrice \"-1.762\" is not a price"),
        (
            "1.762",
            "\"1,762\"",
            "market.csv:4: OndemandPrice \"1,762\" could be a fraction or thousands",
        ),
        ("0.0398", "0,0398", "market.csv:3: the row has 11 fields"),
        (",0.047,15000", "", "market.csv:5: the row has 8 fields"),
        (",50,", ",-5,", "market.csv:2: T3 \"-5\" is not a cap"),
        (",1.5,", ",4,", "market.csv:5: IF \"4\" is not a band"),
        ("az2,2,", "az2,4,", "market.csv:3: vCPU \"4\" differs from 2 for the same type on line 2"),
        ("az2", "az1", "market.csv:3: m6i.large in euw1-az1 is already on line 2"),
        ("m1.small", "m1\u{1b}[2J", r#"market.csv:5: InstanceType "m1\u{1b}[2J" is not a name"#),
        ("AZ", "Place", "market.csv:1: the column AZ is missing"),
        ("SPS", "spot price", "market.csv:1: two columns are called \"spotprice\""),
    ] {
        assert_refused(load(OFFERS.replace(good, bad)), expected);
    }
}

#[test]
fn line_numbers_count_titles_and_blank_lines() {
    assert_refused(
        load("Offers\r\n\r\nInstanceType,AZ,SpotPrice\r\n\r\n\r\nm5.large,euw1-az1,0\r\n"),
        "market.csv:6:",
    );
}

#[test]
fn a_file_with_no_offers_says_why() {
    assert_refused(load(" \n"), "is empty");
    assert_refused(load("InstanceType,AZ,SpotPrice\n"), "no rows below the header");
    assert_refused(load("apiVersion: v1\nkind: Pod\n"), "no header with an InstanceType column");
    assert_refused(load(b"PK\x03\x04\0\0"), "is not text");
    assert_refused(load(b"\x1f\x8b\x08"), "gzip data is cut short");
    assert_refused(
        spotwright_market::load(Some(&Folder::new().path("none.csv")), None),
        "none.csv: cannot be read",
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = Folder::new();
    std::fs::File::create(folder.path("huge")).unwrap().set_len(257 << 20).unwrap();
    assert_refused(spotwright_market::load(Some(&folder.path("huge")), None), "limit of 256 MiB");
    assert_refused(
        load(format!("{OFFERS}{}", ",".repeat(70_000))),
        "market.csv:6: the line is over the limit",
    );
}

#[test]
fn the_date_comes_from_a_column_or_else_the_name() {
    let folder = Folder::new();
    let as_of = |content| {
        spotwright_market::load(Some(&folder.file("offers_2026-02-21.csv", content)), None)
            .unwrap()
            .as_of
            .unwrap()
    };
    assert_eq!(as_of(OFFERS), "2026-02-21T00:00:00Z");
    assert_eq!(
        as_of("InstanceType,AZ,SpotPrice,time\nm5.large,euw1-az1,0.1,2026-03-01 04:20:02+01:00\n"),
        "2026-03-01T03:20:02Z"
    );
    assert_eq!(load(OFFERS).unwrap().as_of, None);
    assert_refused(
        load("InstanceType,AZ,SpotPrice,Date\nm5.large,euw1-az1,0.1,01/02/2026\n"),
        "write the year first",
    );
}

#[test]
fn an_unknown_or_unnamed_region_lists_the_known_ones() {
    let folder = Folder::new();
    let path =
        folder.file("two.csv", format!("{OFFERS}m5.large,use1-az1,2,8,1,3,3,0.04,0.096,20000\n"));
    let load = |region| spotwright_market::load(Some(&path), region);
    assert_eq!(load(Some("us-east-1")).unwrap().instance_types.len(), 1);
    assert_refused(load(None), "choose one of eu-west-1, us-east-1 with --region");
    assert_refused(load(Some("mars-1")), "no region \"mars-1\", only eu-west-1, us-east-1");
    assert_refused(
        spotwright_market::load(None, Some("eu-west-1")),
        "only us-east-1. For another, run `spotwright market fetch",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_gives_a_sound_market(at in 0..OFFERS.len(), cut in 0..4_usize, text in "[0-9eE.,;\"\n é-]{0,4}") {
        let damaged = format!("{}{text}{}", &OFFERS[..at], OFFERS.get(at + cut..).unwrap_or_default());
        let path = Folder::new();
        match spotwright_market::load_all(Some(&path.file("damaged.csv", damaged))) {
            Ok(markets) => Snapshot::new(markets).write(&path.path("sound.json")).unwrap(),
            Err(error) => prop_assert!(error.is_bad_input()),
        }
    }
}

#[test]
fn a_date_with_the_day_first_is_read_where_its_column_shows_the_order() {
    let table = "InstanceType;AZ;SpotPrice;Date\nm5.large;euw1-az1;0,1;01.03.2026\nm5.large;euw1-az2;0,1;21.02.2026\n";
    assert_eq!(load(table).unwrap().as_of.unwrap(), "2026-03-01T00:00:00Z");
}

#[test]
fn a_column_that_shows_both_orders_settles_neither() {
    let table = "InstanceType,AZ,SpotPrice,Date\nm5.large,euw1-az1,0.1,21/02/2026\n\
                 m5.large,euw1-az2,0.1,02/22/2026\nm5.large,euw1-az3,0.1,01/03/2026\n";
    assert_refused(
        load(table),
        "market.csv:4: Date \"01/03/2026\" could have the day or the month",
    );
}
