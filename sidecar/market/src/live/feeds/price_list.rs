//! A product of the Pricing API, which is JSON inside a string.

use std::collections::BTreeMap;

use serde::Deserialize;
use spotwright_optimizer::UsdPerHour;

use crate::live::price_history::parse_price;
use crate::live::records::identifier;

#[derive(Deserialize)]
struct Listing {
    product: Product,
    terms: Terms,
}

#[derive(Deserialize)]
struct Product {
    attributes: Attributes,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attributes {
    instance_type: String,
}

#[derive(Deserialize)]
struct Terms {
    #[serde(rename = "OnDemand", default)]
    on_demand: BTreeMap<String, Term>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Term {
    price_dimensions: BTreeMap<String, Dimension>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Dimension {
    price_per_unit: BTreeMap<String, String>,
}

/// The type and its hourly price. The price is `None` for a product that is valid but not sold on
/// demand in dollars, which AWS lists at 0, with no such term or in yuan.
pub(crate) fn parse(product: &str) -> Option<(String, Option<UsdPerHour>)> {
    let Listing { product, terms } = serde_json::from_str(product).ok()?;
    let dimensions = terms.on_demand.values().flat_map(|term| term.price_dimensions.values());
    let mut prices = dimensions.filter_map(|dimension| dimension.price_per_unit.get("USD"));
    let price = match prices.find(|usd| usd.parse() != Ok(0.0)) {
        Some(usd) => Some(parse_price(usd)?),
        None => None,
    };
    Some((identifier(&product.attributes.instance_type)?, price))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn product(usd: &str) -> String {
        let term = |usd| serde_json::json!({"t": {"priceDimensions": {"d": {"pricePerUnit": {"USD": usd}}}}});
        let terms = serde_json::json!({"Reserved": term("0.06"), "OnDemand": term(usd)});
        serde_json::json!({"product": {"attributes": {"instanceType": "m5.large"}}, "terms": terms})
            .to_string()
    }

    #[test]
    fn tells_a_price_from_none_and_from_damage() {
        assert_eq!(parse(&product("0.0960")), Some(("m5.large".into(), Some(UsdPerHour(0.096)))));
        assert_eq!(parse(&product("0.0000")), Some(("m5.large".into(), None)));
        assert_eq!(parse(&product("free")), None);
        assert_eq!(parse("{"), None);
    }
}
