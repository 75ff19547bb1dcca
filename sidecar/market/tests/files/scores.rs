use spotwright_benchmarks_data::instance_type;
use spotwright_optimizer::{Market, Score, Scores};

use crate::{Folder, OFFERS, assert_refused, import, imported};

fn scores<'a>(market: &'a Market, name: &str) -> &'a Scores {
    &market.instance_type(name).unwrap().scores
}

#[test]
fn an_applications_throughput_becomes_a_named_score_per_vcpu() {
    let market = imported(&[(
        "load.csv",
        "instance_type,Checkout RPS\nc7i.xlarge,1000\nc7i.xlarge,1200\nc7i.xlarge,9000\nm5.large,300\n",
    )]);
    let custom = |name| scores(&market, name).custom.get("checkout_rps").copied();
    assert_eq!(
        (custom("c7i.xlarge"), custom("m5.large")),
        (Some(Score::measured(300.0)), Some(Score::measured(150.0)))
    );
    assert_eq!((custom("c7i.large"), custom("c6a.large")), (Some(Score::inferred(300.0)), None));
    assert_eq!(scores(&market, "m5.large").cpu, instance_type("m5.large").unwrap().scores.cpu);
}

#[test]
fn new_cpu_scores_move_every_other_type_to_their_scale() {
    let market = imported(&[
        ("offers.csv", OFFERS),
        ("scores.csv", "instance_type,date,cpu\nc7a.8xlarge,2026-05-01,9600\n"),
    ]);
    assert_eq!(scores(&market, "c7a.8xlarge").cpu, Some(Score::measured(300.0)));
    let other = scores(&market, "m6i.large").cpu.unwrap();
    assert!(other.inferred && (other.value - 200.0).abs() < 0.01, "{other:?}");
    assert_eq!(market.reference.cpu, Some(other));
    let source = market.sources.iter().find(|source| source.name == "cpu-scores").unwrap();
    assert_eq!(
        (source.origin.as_str(), source.as_of.as_deref()),
        ("scores.csv", Some("2026-05-01T00:00:00Z"))
    );
}

#[test]
fn each_dimension_has_a_column() {
    let table =
        "instance_type,memory-bandwidth,network,disk_per_vcpu,gpu\ng5.12xlarge,96000,24,100,400\n";
    let market = imported(&[("scores.csv", table)]);
    let new = scores(&market, "g5.12xlarge");
    let values =
        [new.memory_bandwidth, new.network, new.disk, new.gpu].map(|score| score.unwrap().value);
    assert_eq!(values, [2000.0, 0.5, 100.0, 100.0]);
    assert_eq!(
        scores(&market, "m5.large").network,
        instance_type("m5.large").unwrap().scores.network
    );
    assert_eq!(scores(&market, "m5.large").gpu, None);
}

#[test]
fn a_family_can_be_scored_per_vcpu() {
    let market = imported(&[("scores.csv", "family,cpu_per_vcpu\nc7i,10\n")]);
    assert_eq!(scores(&market, "c7i.4xlarge").cpu, Some(Score::measured(10.0)));
}

#[test]
fn runs_in_several_files_or_joined_logs_are_pooled() {
    let run = |score: u32| format!("instance_type,cpu\nm5.large,{score}\n");
    let market = imported(&[("a.csv", &(run(10) + &run(20))), ("b.csv", &run(90))]);
    assert_eq!(scores(&market, "m5.large").cpu, Some(Score::measured(10.0)));
}

#[test]
fn scores_go_on_the_named_market() {
    let folder = Folder::new();
    let table = folder.file("scores.csv", "instance_type,mine\nm6i.large,8\n");
    let markets =
        spotwright_market::import(&[table], Some(&folder.file("offers.csv", OFFERS)), None)
            .unwrap()
            .snapshot
            .markets;
    assert_eq!((markets.len(), markets[0].region.as_str()), (1, "eu-west-1"));
    assert_eq!(scores(&markets[0], "m6i.large").custom["mine"], Score::measured(4.0));
}

#[test]
fn what_is_not_used_is_named() {
    let read = |table| import(&[("scores.csv", table)], None);
    let warnings = read("instance_type,cpu,who\nm5.large,1,me\nm5.lrage,1,me\n").unwrap().warnings;
    assert!(warnings[0].contains("\"who\" is not used"), "{warnings:?}");
    assert!(warnings[1].contains("m5.lrage"), "{warnings:?}");
    for (table, expected) in [
        ("instance_type,cpu\nm5.lrage,1\n", "no score is for a type in us-east-1"),
        ("instance_type,cpu\nm5.large,0\n", "scores.csv:2: cpu \"0\" is not a number above 0"),
        ("instance_type,who\nm5.large,me\n", "no column holds prices, sizes or scores"),
    ] {
        assert_refused(read(table), expected);
    }
}
