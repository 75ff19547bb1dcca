//! The work that a pod does on each instance type.
//!
//! Work is requested vCPUs × the score per vCPU, or GPUs × the score per GPU. Under a preference the score is
//! the reference score × Π ratio(d) ^ share(d), where ratio(d) is the type's figure per vCPU over the reference's.
//! A pod's measured speeds replace the ratios of its CPU score.
//!
//! Under the automatic objective a pod that is not elastic does the reference's work on any type, so that only
//! price and risk choose its node.

use itertools::Itertools;

use super::{Accelerator, Candidate, Model, PendingWorkload};
use crate::{
    Bytes, Dimension, Error, InstanceType, Market, Millicores, Objective, Pod, Policy, Preference,
    Score, Scores, Speeds,
};

/// More than this many times the reference earns nothing more, so that a bare preference at most doubles a score.
const SATURATION: f64 = 4.0;
/// The ratio of a type that has none of what is preferred. At 0 it would do no work at all.
const ABSENT: f64 = 1.0 / 16.0;
/// GiB per vCPU of m6i.large.
const REFERENCE_MEMORY: f64 = 4.0;
/// GiB per vCPU of m6id.large, since m6i.large has no local disk.
const REFERENCE_LOCAL_DISK: f64 = 55.0;
/// The least share of work that risk leaves, so that pools can still be ranked under a large availability weight.
const DISCOUNT_FLOOR: f64 = 0.01;

/// Under the automatic objective, how much more than the availability weight risk counts for an elastic pod.
/// At 1, the fastest families outweigh the worst risk band, and plans are interrupted nearly as often as the cheapest.
const ELASTIC_RISK: f64 = 1.5;
/// The same for any other pod. The worst band then takes 6.25% of its work, which bounds what calm may cost.
const FIXED_RISK: f64 = 0.25;
/// Such a pod's score counts to this power, which only settles ties between equal prices.
const TIE_BREAK: f64 = 1e-3;

/// Pods whose work has one unit: by accelerator, the elastic ones and then the others.
pub(super) const BLOCKS: usize = 6;
/// By block, what its work is multiplied by so that a dollar buys as much of it as of the others'.
pub(crate) type Scales = [f64; BLOCKS];

impl Model<'_> {
    /// The discounted work that the objective counts. The other objectives keep each block's own unit.
    pub fn worth(&self, work: Work, candidate: &Candidate) -> f64 {
        let is_auto = self.request.policy.objective == Objective::Auto;
        let scale = if is_auto { self.scales[work.block] } else { 1.0 };
        scale * self.discounted(work, Some(candidate.type_index), candidate.offering.planned_risk())
    }

    /// Discounted work on any candidate, new or running, on the one scale of all blocks.
    pub fn scaled_work(&self, work: Work, candidate: usize) -> f64 {
        let (type_index, risk) = self.candidates.type_and_risk(candidate);
        self.scales[work.block] * self.discounted(work, type_index, risk)
    }

    /// A type that the market lacks counts as the reference.
    pub(super) fn discounted(&self, work: Work, type_index: Option<usize>, risk: f64) -> f64 {
        let Policy { objective, availability_weight, .. } = self.request.policy;
        let weight = match (objective, work.is_fixed()) {
            (Objective::Auto, true) => FIXED_RISK,
            (Objective::Auto, false) => ELASTIC_RISK,
            _ => 1.0,
        };
        let table = &self.scoring.tables[work.table];
        let score = type_index.map_or(table.reference, |at| match work.is_fixed() {
            true => table.flat[at],
            false => table.scores[at].value,
        });
        let discount = (1.0 - weight * availability_weight * risk).max(DISCOUNT_FLOOR);
        score * (work.millis as f64 / 1000.0) * discount
    }
}

/// One metric's score on each type.
struct Table {
    metric: Metric,
    scores: Vec<Score>,
    /// The CPU benchmark alone, with the measured speeds if there are any.
    cpu: Option<Vec<Score>>,
    reference: f64,
    /// For pods that are not elastic.
    flat: Vec<f64>,
}

/// What a pod counts as work.
#[derive(PartialEq)]
struct Metric {
    prefer: Preference,
    custom: Option<String>,
    speeds: Option<Speeds>,
    gpu: bool,
}

pub(crate) struct Scoring<'a> {
    market: &'a Market,
    types: Vec<&'a InstanceType>,
    tables: Vec<Table>,
    /// The plain benchmarks, by type.
    pub cpu: Vec<Score>,
    pub gpu: Vec<Score>,
}

/// A pod's work: an amount, and the table to multiply it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Work {
    table: usize,
    /// Thousandths of a vCPU or a GPU.
    pub millis: u64,
    pub(super) block: usize,
}

impl Work {
    fn is_fixed(self) -> bool {
        self.block % 2 == 1
    }

    /// That of one vCPU or GPU.
    pub fn per_unit(self) -> Self {
        Self { millis: 1000, ..self }
    }

    pub fn times(self, count: u32) -> Self {
        Self { millis: self.millis.saturating_mul(count.into()), ..self }
    }
}

/// A pod that requests no CPU still does some work.
pub(crate) fn working_cpu(pod: &Pod) -> Millicores {
    if pod.requests.cpu.0 == 0 { Pod::DEFAULT_CPU } else { pod.requests.cpu }
}

impl<'a> Scoring<'a> {
    pub fn new(market: &'a Market, types: &[&'a InstanceType]) -> Self {
        let (tables, cpu, gpu) = Default::default();
        let new = Self { market, types: types.to_vec(), tables, cpu, gpu };
        Self {
            cpu: new.column(|scores| scores.cpu).0,
            gpu: new.column(|scores| scores.gpu).0,
            ..new
        }
    }

    pub fn work_of(
        &mut self,
        workload: &PendingWorkload,
        accelerator: Accelerator,
        policy: &Policy,
    ) -> Result<Work, Error> {
        let (hardware, gpus) = (&workload.pod.hardware, workload.pod.requests.gpus());
        let (prefer, custom) = (hardware.prefer.unwrap_or(policy.prefer), hardware.score.clone());
        let speeds = hardware.speed.clone().filter(|_| gpus == 0);
        let metric = Metric { prefer, custom, speeds, gpu: gpus > 0 };
        let table = self.tables.iter().take_while(|known| known.metric != metric).count();
        if table == self.tables.len() {
            metric.custom.iter().try_for_each(|name| self.require_benchmark(workload.id, name))?;
            let scores = self.table(&metric);
            let (_, reference) =
                self.column(|scores| if gpus > 0 { scores.gpu } else { scores.cpu });
            let flat =
                scores.iter().map(|score| reference * (score.value / reference).powf(TIE_BREAK));
            let measured = |speeds| self.measured_column(Some(speeds), |scores| scores.cpu).0;
            let cpu = metric.speeds.as_ref().map(measured);
            self.tables.push(Table { metric, flat: flat.collect(), scores, cpu, reference });
        }
        let millis = if gpus > 0 { gpus.saturating_mul(1000) } else { working_cpu(workload.pod).0 };
        let is_fixed = policy.objective == Objective::Auto && workload.elastic.is_none();
        Ok(Work { table, millis, block: 2 * accelerator as usize + usize::from(is_fixed) })
    }

    /// Before the discount for risk.
    pub fn on(&self, work: Work, candidate: &Candidate) -> Score {
        let score = self.tables[work.table].scores[candidate.type_index];
        score.with_value(score.value * (work.millis as f64 / 1000.0))
    }

    /// The CPU score that the reports give a pod: with its measured speeds, and under no preference.
    pub fn cpu_of(&self, work: Work, candidate: &Candidate) -> f64 {
        self.tables[work.table].cpu.as_ref().unwrap_or(&self.cpu)[candidate.type_index].value
    }

    fn require_benchmark(&self, workload: &str, name: &str) -> Result<(), Error> {
        let names = self.types.iter().flat_map(|sold| sold.scores.custom.keys());
        let advice = match &names.sorted().dedup().collect_vec()[..] {
            known if known.iter().any(|known| *known == name) => return Ok(()),
            [] => "add it with `market import`".into(),
            known => format!("choose from {}", known.iter().join(", ")),
        };
        let problem = format!("the market has no benchmark {name:?}; {advice}");
        Err(Error::invalid(format!("{workload}: spotwright.io/score"), problem))
    }

    /// Each type's score, the lowest standing in for a missing one, and the reference's, or else the median.
    fn column(&self, pick: impl Fn(&Scores) -> Option<Score>) -> (Vec<Score>, f64) {
        let scores = self.types.iter().map(|sold| pick(&sold.scores));
        let mut known = scores.clone().flatten().map(|score| score.value).collect_vec();
        let lowest = Score::inferred(known.iter().copied().reduce(f64::min).unwrap_or(1.0));
        let median = || {
            known.sort_by(f64::total_cmp);
            known.get(known.len() / 2).copied().unwrap_or(lowest.value)
        };
        let reference = pick(&self.market.reference).map_or_else(median, |score| score.value);
        (scores.map(|score| score.unwrap_or(lowest)).collect(), reference)
    }

    /// As [`Self::column`], with the ratios that `speeds` give.
    fn measured_column(
        &self,
        speeds: Option<&Speeds>,
        pick: impl Fn(&Scores) -> Option<Score>,
    ) -> (Vec<Score>, f64) {
        let (mut column, reference) = self.column(&pick);
        if let Some(scale) = speeds.and_then(|speeds| speeds.on(self.market, reference, pick)) {
            for (score, sold) in column.iter_mut().zip(&self.types) {
                *score = scale.score(&sold.family, *score);
            }
        }
        (column, reference)
    }

    fn table(&self, Metric { prefer, custom, speeds, gpu }: &Metric) -> Vec<Score> {
        let speeds = speeds.as_ref();
        let (mut table, reference) =
            self.measured_column(speeds, |scores| if *gpu { scores.gpu } else { scores.cpu });
        if let Some(name) = custom {
            let custom_reference;
            (table, custom_reference) =
                self.measured_column(speeds, |scores| scores.custom.get(name).copied());
            for (score, sold) in table.iter_mut().zip(&self.types) {
                let vcpus_per_gpu = sold.cpu.vcpus() / sold.kubelet.capacity.gpus().max(1) as f64;
                score.value *=
                    reference / custom_reference * if *gpu { vcpus_per_gpu } else { 1.0 };
            }
        }
        // A GPU pod's speed is its GPU's, so `cpu` and `gpu` both weigh that.
        let (speeds, others): (Vec<_>, Vec<_>) = prefer
            .shares()
            .partition(|(side, _)| *side == Dimension::Cpu || (*gpu && *side == Dimension::Gpu));
        let speed: f64 = speeds.iter().map(|(_, share)| share).sum();
        if speed >= 1.0 {
            return table;
        }
        for score in &mut table {
            score.value = reference * (score.value / reference).powf(speed);
            score.inferred &= speed > 0.0;
        }
        for (dimension, share) in others {
            for (score, ratio) in table.iter_mut().zip(self.ratios(dimension)) {
                score.value *= ratio.value.powf(share);
                score.inferred |= ratio.inferred;
            }
        }
        table
    }

    fn ratios(&self, dimension: Dimension) -> Vec<Score> {
        let per_vcpu = |size: fn(&InstanceType) -> Bytes| {
            let gib = self.types.iter().map(|sold| size(sold).gib() / sold.cpu.vcpus().max(1e-3));
            gib.map(Score::measured).collect()
        };
        let (scores, reference) = match dimension {
            Dimension::Cpu => self.column(|scores| scores.cpu),
            Dimension::Gpu => self.column(|scores| scores.gpu),
            Dimension::MemoryBandwidth => self.column(|scores| scores.memory_bandwidth),
            Dimension::Network => self.column(|scores| scores.network),
            Dimension::Disk => self.column(|scores| scores.disk),
            Dimension::Memory => (per_vcpu(|sold| sold.memory), REFERENCE_MEMORY),
            _ => (per_vcpu(|sold| sold.local_disk), REFERENCE_LOCAL_DISK),
        };
        let ratio =
            |(score, sold): (Score, &&InstanceType)| match (dimension, score.value / reference) {
                (Dimension::Gpu, _) if sold.kubelet.capacity.gpus() == 0 => Score::measured(ABSENT),
                (Dimension::Cpu | Dimension::Gpu, ratio) => score.with_value(ratio),
                (_, 0.0) => Score::measured(ABSENT),
                (Dimension::LocalDisk, ratio) => Score::measured(ratio.clamp(ABSENT, SATURATION)),
                (_, ratio) => score.with_value(ratio.min(SATURATION)),
            };
        scores.into_iter().zip(&self.types).map(ratio).collect()
    }
}
