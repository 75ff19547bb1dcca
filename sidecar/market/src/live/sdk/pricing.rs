//! The Pricing API.

use aws_config::{Region, SdkConfig};
use aws_sdk_pricing::Client;
use aws_sdk_pricing::operation::get_products::builders::GetProductsFluentBuilder;
use aws_sdk_pricing::types::{Filter, FilterType};

use super::errors::from_sdk;
use crate::live::feeds::price_list;
use crate::live::paging::all_pages;
use crate::live::records::{Fetched, Records};
use crate::live::{Failure, Source};

/// Tenancy and product family. Bare metal is listed apart, and some of it only as dedicated.
const KINDS: [(&str, &str); 2] =
    [("Shared", "Compute Instance"), ("Dedicated", "Compute Instance (bare metal)")];

pub(super) async fn prices(config: &SdkConfig, region: &str) -> Result<Fetched, Failure> {
    let mut prices = Vec::new();
    for kind in KINDS {
        let request = &products(config, region, kind).max_results(100);
        let listed = all_pages::<Vec<_>, _, _>(|token| async move {
            let page = request.clone().set_next_token(token).send().await;
            let page = page.map_err(|error| from_sdk(&error, Source::OnDemandPrices))?;
            let priced =
                page.price_list().iter().filter_map(|text| match price_list::parse(text) {
                    Some((name, price)) => Some(Some((name, price?))),
                    None => Some(None),
                });
            Ok((priced.collect(), page.next_token.clone()))
        });
        prices.extend(listed.await?);
    }
    Fetched::of(prices, Records::OnDemandPrices)
}

/// Asks for one product, as this API has no dry run.
pub(super) async fn check(config: &SdkConfig, region: &str) -> Result<(), Failure> {
    let answer = products(config, region, KINDS[0]).max_results(1).send().await;
    answer.map(drop).map_err(|error| from_sdk(&error, Source::OnDemandPrices))
}

fn products(
    config: &SdkConfig,
    region: &str,
    (tenancy, family): (&str, &str),
) -> GetProductsFluentBuilder {
    let terms = [
        ("regionCode", region),
        ("operatingSystem", "Linux"),
        ("preInstalledSw", "NA"),
        ("capacitystatus", "Used"),
        ("marketoption", "OnDemand"),
        ("tenancy", tenancy),
        ("productFamily", family),
    ];
    let filters = terms.into_iter().filter_map(|(field, value)| {
        Filter::builder().r#type(FilterType::TermMatch).field(field).value(value).build().ok()
    });
    let config =
        aws_sdk_pricing::config::Builder::from(config).region(Region::new(served_from(region)));
    let request = Client::from_conf(config.build()).get_products();
    request.service_code("AmazonEC2").set_filters(Some(filters.collect()))
}

/// The nearest of the few regions that serve prices.
fn served_from(region: &str) -> &'static str {
    match region.split('-').next() {
        Some("cn") => "cn-northwest-1",
        Some("eu") => "eu-central-1",
        Some("ap") => "ap-south-1",
        _ => "us-east-1",
    }
}
