//! A market in the form that the simulated cloud in `tests/cluster` sells.

use serde_json::{Value, json};
use spotwright_optimizer::{InstanceType, Market, NodeClass, Offering, label};

use super::objects::quantities;

/// The text of `offers.json`.
pub fn offers(market: &Market) -> String {
    let on_sale = market.instance_types.iter().filter(|machine| !machine.offerings.is_empty());
    on_sale.map(|instance_type| machine(market, instance_type)).collect::<Value>().to_string()
}

fn machine(market: &Market, instance_type: &InstanceType) -> Value {
    let mut labels = json!(instance_type.labels);
    labels[label::INSTANCE_TYPE] = json!(instance_type.name);
    labels[label::ARCH] = json!(instance_type.arch);
    labels[label::OS] = json!("linux");
    labels[label::REGION] = json!(market.region);
    json!({
        "name": instance_type.name,
        "labels": labels,
        "capacity": quantities(&instance_type.kubelet.capacity),
        "allocatable": quantities(&instance_type.allocatable(&NodeClass::default())),
        "offers": instance_type.offerings.iter().map(|o| offer(market, o)).collect::<Value>(),
    })
}

fn offer(market: &Market, offering: &Offering) -> Value {
    let zone = market.zones.iter().find(|zone| zone.id == offering.zone);
    let mut labels = json!({
        label::ZONE: zone.expect("the market lists each offering's zone").name,
        label::CAPACITY_TYPE: offering.capacity_type.as_str(),
    });
    if let Some(key) = &market.zone_id_label {
        labels[key] = json!(offering.zone);
    }
    json!({"labels": labels, "price": offering.price, "cap": offering.cap})
}
