//! From a history to the figures of a record.

use spotwright_core::{Catalog, Labels, Policy, label, names};
use tokio::time::Instant;

use super::event_log;
use super::history::{History, PodHistory};
use super::load::{loads, speed};
use crate::experiment::record::{Agent, Entry, Node, Sample, Side, rounded};
use crate::experiment::stimulus::Script;

/// Cloud Carbon Footprint's averages for AWS: 3.5 W for a busy vCPU, less 0.74 W for an idle one.
const DYNAMIC_WATTS_PER_VCPU: f64 = 3.5 - 0.74;
/// Pods and claims are watched apart, so a pod can be seen to end just before its node does.
const WATCH_SKEW_SECONDS: f64 = 1.0;

pub(super) struct Measurement<'a> {
    pub history: &'a History,
    pub script: &'a Script,
    pub catalog: &'a Catalog<'a>,
    pub start: Instant,
    pub now: Instant,
}

impl Measurement<'_> {
    pub fn add_to(&self, side: &mut Side) {
        side.samples.push(self.sample());
        side.seconds_to_bind = self.seconds_to_bind();
        side.displaced_pods = count(self.history.pods.values().filter(|pod| self.displaced(pod)));
        side.nodes = self.nodes();
        let notes = self.history.notes.iter().map(|note| Entry {
            second: self.second(note.at),
            agent: note.agent,
            text: note.text.clone(),
        });
        side.event_log = event_log::merge(notes, &side.nodes);
    }

    fn second(&self, at: Instant) -> f64 {
        rounded((at - self.start).as_secs_f64() - (self.start - at).as_secs_f64())
    }

    /// Outside a trace this is the script's number, so scaling down or refusing pods clears nothing.
    fn wanted(&self) -> u32 {
        if self.script.window.is_some() { self.history.replicas } else { self.script.most_replicas }
    }

    fn existing(&self) -> u32 {
        count(self.history.pods.values().filter(|pod| pod.ended.is_none()))
    }

    fn sample(&self) -> Sample {
        let Self { history, script, catalog, .. } = *self;
        let elapsed = self.now - self.start;
        let running_pods = count(history.running());
        let paid = || history.launched().filter(|seen| !seen.gone);
        let prices = paid().map(|seen| self.price(&seen.claim.labels));
        let work = loads(history, script, catalog, elapsed).into_iter().map(|load| load.work);
        Sample {
            second: self.second(self.now),
            wanted_pods: self.wanted(),
            running_pods,
            pending_pods: self.wanted().saturating_sub(running_pods),
            restarts: history.pods.values().fold(0, |sum, pod| pod.restarts.saturating_add(sum)),
            launched_nodes: count(paid()),
            ready_nodes: count(paid().filter(|seen| seen.is_ready())),
            requested_cpu: f64::from(self.existing()) * script.cpu.vcpus(),
            requested_gib: f64::from(self.existing()) * script.memory.gib(),
            used_cpu: history.usage.map(|(vcpus, _)| rounded(vcpus)),
            used_gib: history.usage.map(|(_, gib)| rounded(gib)),
            watts: history.usage.map(|(vcpus, _)| rounded(vcpus * DYNAMIC_WATTS_PER_VCPU)),
            hourly_cost_usd: prices.sum::<Option<f64>>().map(|usd| (usd * 1e6).round() / 1e6 + 0.0),
            work: work.sum::<Option<f64>>().map(rounded),
            demand: script.window.as_ref().map(|window| rounded(window.at(elapsed))),
        }
    }

    fn seconds_to_bind(&self) -> Vec<f64> {
        let asked_for = self.history.pods.values().filter(|pod| pod.created >= self.start);
        let waits = asked_for.map(|pod| {
            let until = pod.bound.as_ref().map(|(at, _)| *at).or(pod.ended).unwrap_or(self.now);
            // A burst's pods are all asked for at once, however slowly they are admitted.
            until - if self.script.warm_replicas == 0 { self.start } else { pod.created }
        });
        let fixed = self.script.window.is_none();
        let missing = if fixed { self.wanted().saturating_sub(self.existing()) } else { 0 };
        let never_admitted = std::iter::repeat_n(self.now - self.start, missing as usize);
        waits.chain(never_admitted).map(|wait| rounded(wait.as_secs_f64())).collect()
    }

    fn displaced(&self, pod: &PodHistory) -> bool {
        let node_deleted = self.history.claim_under(pod).and_then(|claim| claim.deleted);
        pod.ended.zip(node_deleted).is_some_and(|(ended, deleted)| {
            ended >= self.start && self.second(deleted) <= self.second(ended) + WATCH_SKEW_SECONDS
        })
    }

    fn price(&self, labels: &Labels) -> Option<f64> {
        Some(self.catalog.price(labels, &Policy::default())?.hourly.0)
    }

    fn nodes(&self) -> Vec<Node> {
        let launched = self.history.launched().map(|seen| {
            let labels = &seen.claim.labels;
            let is_ours = labels.contains_key(names::POLICY);
            let value = |key| labels.get(key).cloned().unwrap_or_default();
            Node {
                instance_type: value(label::INSTANCE_TYPE),
                // Unlike its name, a zone's id is the same in every account.
                zone: self.catalog.zone_of(labels).unwrap_or_default().0,
                capacity_type: value(label::CAPACITY_TYPE),
                claimed_by: if is_ours { Agent::Provisioner } else { Agent::Karpenter },
                hourly_price_usd: self.price(labels),
                speed: speed(self.catalog, labels).map(rounded),
                claimed_second: self.second(seen.created),
                deleted_second: seen.deleted.map(|at| self.second(at)),
            }
        });
        let mut nodes: Vec<_> = launched.collect();
        nodes.sort_by(|one, other| one.claimed_second.total_cmp(&other.claimed_second));
        nodes
    }
}

fn count<T>(things: impl Iterator<Item = T>) -> u32 {
    things.count().try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{from_value, json};
    use spotwright_core::cluster::Claim;
    use spotwright_optimizer::{
        CapacityType, InstanceType, Market, Offering, Score, UsdPerHour, ZoneId,
    };

    use super::*;
    use crate::experiment::{Stimulus, Trace};

    const MINUTE: Duration = Duration::from_mins(1);

    /// One node, twice as fast as the reference, that runs `pods` from the tenth second on.
    fn measured(stimulus: &Stimulus, pods: u32, then: impl Fn(&mut History, Instant)) -> Side {
        let mut machine = InstanceType::default();
        machine.name = "fast".into();
        machine.scores.cpu = Some(Score::measured(200.0));
        machine.offerings =
            vec![Offering::new(ZoneId("a".into()), CapacityType::Spot, UsdPerHour(0.5))];
        let mut market = Market::default();
        market.instance_types = vec![machine];
        market.reference.cpu = Some(Score::measured(100.0));

        let (mut history, start) = (History::default(), Instant::now());
        history.see_claim("claim", Some(claim("fast")), start);
        let ready = json!({"spec": {"nodeName": "node"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}});
        for pod in 0..pods {
            history.see_pod(
                &pod.to_string(),
                Some(from_value(ready.clone()).unwrap()),
                start + Duration::from_secs(10),
            );
        }
        history.replicas = pods;
        then(&mut history, start + Duration::from_secs(20));
        let (script, mut side) = (stimulus.script(1, MINUTE).unwrap(), Side::default());
        let catalog = &Catalog::new(&market);
        Measurement { history: &history, script: &script, catalog, start, now: start + MINUTE }
            .add_to(&mut side);
        side
    }

    fn claim(instance_type: &str) -> Claim {
        let labels = json!({label::INSTANCE_TYPE: instance_type, label::ZONE: "a", label::CAPACITY_TYPE: "spot"});
        let object = json!({"metadata": {"name": "claim", "labels": labels}, "status": {"providerID": "i-1", "nodeName": "node"}});
        spotwright_k8s::objects::claim(&from_value(object).unwrap(), chrono::Utc::now()).unwrap()
    }

    #[test]
    fn pods_that_were_refused_or_scaled_away_stay_in_the_backlog() {
        let side = measured(&Stimulus::Burst, 4, |history, now| history.see_pod("0", None, now));
        assert_eq!((side.samples[0].running_pods, side.samples[0].pending_pods), (3, 127));
        assert_eq!(side.seconds_to_bind.iter().filter(|wait| **wait == 60.0).count(), 127);
        assert_eq!(side.displaced_pods, 0);
    }

    #[test]
    fn a_pod_that_ends_with_its_node_is_displaced_and_the_node_is_no_longer_paid_for() {
        let side = measured(&Stimulus::Storm, 2, |history, now| {
            history.see_claim("claim", None, now);
            history.see_pod("0", None, now);
        });
        assert_eq!((side.displaced_pods, side.samples[0].hourly_cost_usd), (1, Some(0.0)));
    }

    #[test]
    fn a_trace_earns_work_for_demand_that_is_served_and_none_for_idle_pods() {
        let trace = Trace { name: "t".into(), interval: MINUTE, requests: vec![7.0], speed: 1 };
        let work =
            |pods| measured(&Stimulus::Trace(trace.clone()), pods, |_, _| {}).samples[0].work;
        assert_eq!([work(4), work(10), work(50)], [Some(8.0), Some(20.0), Some(20.0)]);
    }

    #[test]
    fn a_node_that_the_market_lacks_makes_cost_and_work_unknown_and_not_zero() {
        let unlisted =
            |history: &mut History, now| history.see_claim("claim", Some(claim("new")), now);
        let sample = measured(&Stimulus::Burst, 1, unlisted).samples[0];
        assert_eq!((sample.hourly_cost_usd, sample.work), (None, None));
    }
}
