//! What an experiment does not prove, as far as its record tells.

use crate::experiment::Record;
use crate::experiment::record::Kind;
use crate::experiment::stimulus::POOL_LOSS_CHANCE;

pub(super) fn limits(record: &Record) -> Vec<String> {
    let setup = &record.setup;
    let (trace, storm) = (setup.stimulus == Kind::Trace, setup.stimulus == Kind::Storm);
    let seeds = record.finished().count();
    let mut nodes =
        record.runs.iter().flat_map(|run| run.sides.both()).flat_map(|side| &side.nodes);
    let unpriced = nodes.find(|node| node.hourly_price_usd.is_none());
    let when = |applies: bool, text: &str| applies.then(|| text.to_owned());
    let limits = [
        when(setup.control, "This is a control: Spotwright is on neither side, so any difference is noise or set-up."),
        when(
            setup.simulated,
            "The machines are simulated. No container ran, so none could restart, and CPU and \
             memory come from a load model. EC2 Fleet may choose other offerings than the simulated cloud.",
        ),
        Some(format!(
            "Work is a model: CPU times the node's score ({}). It does not show that your own pods run faster.",
            setup.benchmark
        )),
        Some(format!(
            "Cost is the {}price in {} ({}), not a bill: it has no discounts, disks or traffic.",
            if setup.prices_estimated { "estimated " } else { "" },
            setup.region,
            setup.prices_as_of.as_deref().map_or("undated", |date| date.get(..10).unwrap_or(date)),
        )),
        unpriced.map(|node| {
            format!(
                "The market lacks {} {} in {}, so runs with it have no cost. Pass the cluster's own --market.",
                node.capacity_type, node.instance_type, node.zone
            )
        }),
        when(true, "Watts are estimated from CPU use with one coefficient for all hardware."),
        (trace && setup.speed > 1.0).then(|| {
            format!(
                "The trace is played {} times faster than it was recorded, and both autoscalers' \
                 timers with it. Provisioning is not, so waits for nodes weigh more than they would.",
                setup.speed
            )
        }),
        when(
            trace,
            "No request is sent or timed: the trace sets the pods' CPU. Both autoscalers start \
             with no history, so nothing here shows what a forecast learns over days.",
        ),
        storm.then(|| {
            format!(
                "Each wave takes each spot pool with a chance of {}%, whatever its published risk. \
                 With few pools in use, who loses how much is mostly luck.",
                POOL_LOSS_CHANCE * 100.0
            )
        }),
        when(
            storm && !setup.simulated,
            "Nodes were deleted, not reclaimed by the cloud. Neither side was told to avoid their pools.",
        ),
        Some(format!(
            "It has one workload, and {seeds} finished {} of at most {} s. That is no test of significance, \
             and says little about consolidation or drift over hours.",
            if seeds == 1 { "run" } else { "runs" },
            setup.seconds
        )),
    ];
    limits.into_iter().flatten().collect()
}
