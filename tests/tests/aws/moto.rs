//! moto, whose EC2 was written by others. It has one constant spot price, and no scores or Pricing API.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::process::Command;

use spotwright_optimizer::CapacityType::{OnDemand, Spot};
use spotwright_tests::aws::aim_at;
use spotwright_tests::cluster::{Process, free_port};
use spotwright_tests::{Run, csv_rows, fixture, tool};

use crate::environment::*;

/// Also returns its URL.
fn start_moto(env: &Environment) -> (Process, String) {
    let (mut command, port) = (Command::new(tool("moto_server")), free_port());
    let url = format!("http://127.0.0.1:{port}");
    aim_at(command.env_clear(), &url).words(&format!("-H 127.0.0.1 -p {port}"));
    let mut moto = Process::spawn(&mut command, &env.files.folder().join("moto.log"));
    moto.wait_until_ready(|_| TcpStream::connect(("127.0.0.1", port)).is_ok());
    (moto, url)
}

#[test]
fn collects_a_whole_region_and_says_what_is_missing() {
    let env = Environment::small();
    let listed = fixture("aws/zone_offerings_eu-west-1.csv.gz");
    let (_moto, url) = start_moto(&env);
    let mut fetch = env.fetch();
    let printed = aim_at(&mut fetch, &url).args(["--aws-timeout", "2m"]).exits(0);
    let market = env.market();

    let expected: BTreeSet<_> = (csv_rows::<(String, String, String)>(&listed).into_iter())
        .filter(|(region, _, name)| region == "eu-west-1" && !name.starts_with("mac"))
        .map(|(_, zone, name)| (name, zone))
        .collect();
    let sold = [Spot, OnDemand].into_iter().flat_map(|kind| offerings(&market, kind));
    let sold: BTreeSet<_> = sold.map(|(name, o)| (name.to_owned(), o.zone.0.clone())).collect();
    assert!(expected.len() > 2000);
    assert_eq!(sold.symmetric_difference(&expected).next(), None);
    assert!(market.zones.len() == 3 && market.zones.iter().all(|zone| !zone.name_assumed));
    // For these EC2 reports fewer network interfaces than the bundled table, which follows Karpenter's.
    let disputed = ["i7ie.48xlarge", "i7ie.metal-48xl", "i8ge.48xlarge", "i8ge.metal-48xl"];
    for fetched in market.instance_types.iter().filter(|t| !disputed.contains(&&*t.name)) {
        let bundled = spotwright_benchmarks_data::instance_type(&fetched.name).unwrap();
        assert_eq!((&fetched.kubelet, &fetched.labels), (&bundled.kubelet, &bundled.labels));
    }
    for source in ["zones", "instance-types", "offerings", "spot-prices"] {
        assert!(as_of(&market, source).is_some(), "{source}: {}", printed.stderr);
    }
    for source in ["on-demand-prices", "placement-scores"] {
        assert!(printed.stderr.contains(&format!("Could not read {source}")), "{}", printed.stderr);
    }
    assert!(offerings(&market, OnDemand).iter().all(|(_, listed)| listed.price_estimated));
}
