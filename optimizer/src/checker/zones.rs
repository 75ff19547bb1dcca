//! What this account calls each zone.

use crate::{Labels, Market, Plan, Request, Zone, label};

/// The market's zones, with assumed names corrected by those that the request states or its running nodes carry.
pub(super) fn named(market: &Market, request: &Request, plan: &Plan) -> Vec<Zone> {
    let id_label = market.zone_id_label.as_deref().unwrap_or_default();
    let id_and_name = |labels: &Labels| -> Option<(String, String)> {
        Some((labels.get(id_label)?.clone(), labels.get(label::ZONE)?.clone()))
    };
    let mut zones = market.zones.clone();
    if zones.iter().all(|zone| !zone.name_assumed) {
        return zones;
    }
    let stated = request.zone_names.iter().map(|(id, name)| (id.0.clone(), name.clone()));
    let shown = request.running_nodes.iter().filter_map(|running| id_and_name(&running.labels));
    let seen: std::collections::BTreeMap<_, _> = stated.chain(shown).collect();
    let is_taken = |name: &String| seen.values().any(|taken| taken == name);
    for zone in zones.iter_mut().filter(|zone| zone.name_assumed) {
        if let Some(name) = seen.get(&zone.id.0) {
            zone.name.clone_from(name);
        } else if is_taken(&zone.name) {
            // The assumed name proved to be another zone's, so any free one is as good a guess.
            let here = plan.nodes.iter().find(|group| group.zone == zone.id);
            let guess = here.and_then(|group| group.labels.get(label::ZONE));
            zone.name = guess.filter(|name| !is_taken(name)).unwrap_or(&zone.id.0).clone();
        }
    }
    zones
}
