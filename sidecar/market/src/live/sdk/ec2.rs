//! The EC2 calls.

use aws_sdk_ec2::Client;
use aws_sdk_ec2::primitives::DateTime as AwsTime;
use aws_sdk_ec2::types::{AvailabilityZone, InstanceTypeOffering, LocationType, SpotPrice};
use chrono::{DateTime, Utc};
use spotwright_optimizer::ZoneId;

use super::errors::from_sdk;
use super::spec;
use crate::live::paging::all_pages;
use crate::live::price_history::{Pool, parse_price};
use crate::live::records::{Fetched, PriceChange, PriceChanges, Records, ZoneRef, identifier};
use crate::live::scores::ledger::Configuration;
use crate::live::scores::round::Scores;
use crate::live::{Failure, Source};

/// Older accounts list Linux under the second name.
const LINUX: [&str; 2] = ["Linux/UNIX", "Linux/UNIX (Amazon VPC)"];

pub(super) async fn zones(ec2: &Client) -> Result<Fetched, Failure> {
    let answer = ec2.describe_availability_zones().send().await;
    let answer = answer.map_err(|error| from_sdk(&error, Source::Zones))?;
    let zone = |zone: &AvailabilityZone| {
        Some((ZoneId(identifier(zone.zone_id()?)?), identifier(zone.zone_name()?)?))
    };
    Fetched::of(answer.availability_zones().iter().map(zone), Records::Zones)
}

pub(super) async fn instance_types(ec2: &Client) -> Result<Fetched, Failure> {
    let specs = all_pages::<Vec<_>, _, _>(|token| async move {
        let request = ec2.describe_instance_types().max_results(100).set_next_token(token);
        let page = request.send().await.map_err(|error| from_sdk(&error, Source::InstanceTypes))?;
        let types = page.instance_types().iter().filter(|info| spec::runs_linux(info));
        Ok((types.map(spec::from_sdk).collect(), page.next_token.clone()))
    });
    Fetched::of(specs.await?, Records::InstanceTypes)
}

pub(super) async fn offerings(ec2: &Client) -> Result<Fetched, Failure> {
    let pools = all_pages::<Vec<_>, _, _>(|token| async move {
        let request = (ec2.describe_instance_type_offerings())
            .location_type(LocationType::AvailabilityZoneId)
            .max_results(1000)
            .set_next_token(token);
        let page = request.send().await.map_err(|error| from_sdk(&error, Source::Offerings))?;
        Ok((page.instance_type_offerings().iter().map(pool).collect(), page.next_token.clone()))
    });
    Fetched::of(pools.await?, Records::Offerings)
}

fn pool(offering: &InstanceTypeOffering) -> Option<Pool> {
    let name = identifier(offering.instance_type()?.as_str())?;
    Some((name, ZoneId(identifier(offering.location()?)?)))
}

pub(super) async fn spot_prices(ec2: &Client, since: DateTime<Utc>) -> Result<Fetched, Failure> {
    let changes = all_pages(|token| async move {
        let request = (ec2.describe_spot_price_history())
            .set_product_descriptions(Some(LINUX.map(String::from).into()))
            .start_time(AwsTime::from_secs(since.timestamp()))
            .max_results(1000)
            .set_next_token(token);
        let page = request.send().await.map_err(|error| from_sdk(&error, Source::SpotPrices))?;
        let linux =
            |r: &&SpotPrice| r.product_description().is_none_or(|p| LINUX.contains(&p.as_str()));
        let changes = page.spot_price_history().iter().filter(linux).map(price_change);
        Ok((changes.collect(), page.next_token.clone()))
    });
    let PriceChanges { by_pool, malformed } = changes.await?;
    Ok(Fetched { malformed, ..Fetched::of(by_pool.into_iter().map(Some), Records::SpotPrices)? })
}

fn price_change(record: &SpotPrice) -> Option<PriceChange> {
    let zone = match record.availability_zone_id().and_then(identifier) {
        Some(id) => ZoneRef::Id(ZoneId(id)),
        None => ZoneRef::Name(identifier(record.availability_zone()?)?),
    };
    let at = DateTime::from_timestamp(record.timestamp()?.secs(), 0)?;
    let price = parse_price(record.spot_price()?)?;
    Some((identifier(record.instance_type()?.as_str())?, zone, (at, price)))
}

/// One region at a time, since only the ten best zones come back.
pub(super) async fn scores(ec2: &Client, configuration: &Configuration) -> Result<Scores, Failure> {
    all_pages(|token| async move {
        let request = (ec2.get_spot_placement_scores())
            .instance_types(&configuration.instance_type)
            .target_capacity(configuration.nodes.try_into().unwrap_or(i32::MAX))
            .single_availability_zone(true)
            .region_names(&configuration.region)
            .set_next_token(token);
        let page =
            request.send().await.map_err(|error| from_sdk(&error, Source::PlacementScores))?;
        let scores = page.spot_placement_scores().iter().filter_map(|record| {
            let score = u8::try_from(record.score()?).ok().filter(|s| (1..=10).contains(s))?;
            Some((ZoneId(identifier(record.availability_zone_id()?)?), score))
        });
        Ok((scores.collect(), page.next_token.clone()))
    })
    .await
}

/// A dry run, which EC2 answers by checking the permission and doing nothing.
pub(super) async fn check(ec2: &Client, source: Source) -> Result<(), Failure> {
    macro_rules! dry_run {
        ($request:expr) => {
            $request.dry_run(true).send().await.map(drop).map_err(|error| from_sdk(&error, source))
        };
    }
    let result = match source {
        Source::Zones => dry_run!(ec2.describe_availability_zones()),
        Source::InstanceTypes => dry_run!(ec2.describe_instance_types().max_results(5)),
        Source::Offerings => dry_run!(ec2.describe_instance_type_offerings().max_results(5)),
        Source::SpotPrices => dry_run!(ec2.describe_spot_price_history().max_results(5)),
        _ => {
            dry_run!(ec2.get_spot_placement_scores().instance_types("m5.large").target_capacity(1))
        }
    };
    match result {
        Err(Failure::Rejected(code)) if code.ends_with("DryRunOperation") => Ok(()),
        other => other,
    }
}
