//! moto, whose EC2 was written by others. It has one constant spot price, and no scores or Pricing API.

use std::collections::BTreeSet;
use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use flate2::read::GzDecoder;
use spotwright_optimizer::CapacityType::{OnDemand, Spot};
use spotwright_tests::aws::aim_at;
use spotwright_tests::{fixture, tool};

use crate::rig::*;

struct Moto(Child);

impl Moto {
    fn start() -> (Self, String) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let url = format!("http://{address}");
        let mut command = Command::new(tool("moto_server"));
        aim_at(command.env_clear(), &url).args([
            "-H",
            "127.0.0.1",
            "-p",
            &address.port().to_string(),
        ]);
        let mut moto = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        for _ in 0..600 {
            if TcpStream::connect(address).is_ok() {
                return (moto, url);
            }
            assert!(moto.0.try_wait().unwrap().is_none(), "moto has exited");
            std::thread::sleep(Duration::from_millis(300));
        }
        panic!("moto did not start");
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn collects_a_whole_region_and_says_what_is_missing() {
    let rig = Rig::small();
    let listed = fixture("aws/zone_offerings_eu-west-1.csv.gz");
    let (_moto, url) = Moto::start();
    let mut fetch = rig.fetch();
    let printed = run(aim_at(&mut fetch, &url).args(["--aws-timeout", "2m"]), 0);
    let market = rig.market();

    let rows = csv::Reader::from_reader(GzDecoder::new(File::open(listed).unwrap()));
    let expected: BTreeSet<_> = (rows.into_deserialize::<(String, String, String)>())
        .map(Result::unwrap)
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
        assert!(as_of(&market, source).is_some(), "{source}: {}", printed.err);
    }
    for source in ["on-demand-prices", "placement-scores"] {
        assert!(printed.err.contains(&format!("Could not read {source}")), "{}", printed.err);
    }
    assert!(offerings(&market, OnDemand).iter().all(|(_, listed)| listed.price_estimated));
}
