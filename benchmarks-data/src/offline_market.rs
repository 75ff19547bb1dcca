//! The market that needs no account: us-east-1 at list prices, with estimated spot prices.

use spotwright_optimizer::{
    CapacityType, InstanceType, Market, Millicores, Offering, UsdPerHour, ZoneId,
};

use crate::tables::{PRICES, PriceRow, SOURCES};
use crate::{REFERENCE_TYPE, assumed_zones, instance_type, region_of_zone};

/// The region of the bundled market.
pub const REGION: &str = "us-east-1";

/// m6i.large has no GPU, so GPU ratios are to this type's T4, the commonest small one.
const GPU_REFERENCE_TYPE: &str = "g4dn.xlarge";

/// What every AWS market shares: benchmarks, reference scores, assumed DaemonSets. It has no zones or types yet.
pub fn aws_market(region: &str) -> Market {
    let mut market = Market::default();
    market.cloud = "aws".into();
    market.region = region.into();
    market.zone_id_label = Some("topology.k8s.aws/zone-id".into());
    market.cpu_benchmark = "CoreMark on all threads, iterations/s per vCPU".into();
    market.gpu_benchmark = "llama.cpp, Llama 7B Q4_K_M, generated tokens/s per GPU".into();
    market.reference = instance_type(REFERENCE_TYPE).map(|t| t.scores).unwrap_or_default();
    market.reference.gpu = instance_type(GPU_REFERENCE_TYPE).and_then(|t| t.scores.gpu);
    // aws-node has two containers of 25m. Neither DaemonSet requests memory.
    market.assumed_daemon_sets =
        [("aws-node".into(), Millicores(50)), ("kube-proxy".into(), Millicores(100))].into();
    market.sources = SOURCES.iter().filter(|s| s.name.ends_with("-scores")).cloned().collect();
    market
}

/// The bundled market.
pub fn market() -> Market {
    let mut market = aws_market(REGION);
    market.sources.clone_from(&SOURCES);
    market.as_of = as_of("on-demand-prices").map(Into::into);
    let day = |source| as_of(source).and_then(|time| time.get(..10)).unwrap_or_default();
    market.notes.push(format!(
        "Spot prices and interruption rates are estimates, from {REGION} list prices of {} and the \
         savings and bands of {}. A newer family has no band, and counts as in the worst. For real ones, run `spotwright market fetch --public --region {REGION}`.",
        day("on-demand-prices"),
        day("interruptions"),
    ));
    market.zones = assumed_zones(PRICES.iter().flat_map(|row| row.zones.split(' ')));
    market.instance_types = PRICES.iter().filter_map(on_sale).collect();
    market
}

/// False only where the tables know that a zone lacks the type, which they do for the bundled region alone.
pub fn may_be_sold(instance_type: &str, zone_id: &str) -> bool {
    let row = || PRICES.iter().find(|row| row.instance_type == instance_type);
    region_of_zone(zone_id) != Some(REGION)
        || row().is_none_or(|row| row.zones.split(' ').any(|own| own == zone_id))
}

fn as_of(source: &str) -> Option<&'static str> {
    SOURCES.iter().find(|s| s.name == source)?.as_of.as_deref()
}

fn on_sale(row: &PriceRow) -> Option<InstanceType> {
    let mut sold = instance_type(&row.instance_type)?;
    for zone in row.zones.split(' ') {
        let offering = |capacity_type, price| {
            Offering::new(ZoneId(zone.into()), capacity_type, UsdPerHour(price))
        };
        if let Some(saving) = row.spot_saving_percent {
            // EC2 quotes spot prices to a hundredth of a cent.
            let price = (row.on_demand_usd * (100.0 - saving) * 100.0).round() / 1e4;
            let mut spot = offering(CapacityType::Spot, price);
            spot.risk =
                row.interruption_band.and_then(|band| Offering::BAND_RISK.get(band).copied());
            (spot.price_estimated, spot.risk_estimated) = (true, spot.risk.is_some());
            sold.offerings.push(spot);
        }
        sold.offerings.push(offering(CapacityType::OnDemand, row.on_demand_usd));
    }
    Some(sold)
}
