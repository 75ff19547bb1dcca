//! The work that a pod does on each instance type.
//!
//! Work is requested vCPUs × the score per vCPU, or GPUs × the score per GPU. Under a preference the score is
//! the reference score × Π ratio(d) ^ share(d), where ratio(d) is the type's figure per vCPU over the reference's.

use super::{Candidate, Model};
use crate::{Dimension, Error, InstanceType, Market, Pod, Preference, Score, Scores, Workload};

/// More than this many times the reference earns nothing more, so that a bare preference at most doubles a score.
const SATURATION: f64 = 4.0;
/// The ratio of a type that has none of what is preferred. At 0 it would do no work at all.
const ABSENT: f64 = 1.0 / 16.0;
/// GiB per vCPU of m6i.large.
const REFERENCE_MEMORY: f64 = 4.0;
/// GiB per vCPU of m6id.large, since m6i.large has no local disk.
const REFERENCE_LOCAL_DISK: f64 = 55.0;
/// The least share of work that risk leaves.
const DISCOUNT_FLOOR: f64 = 0.01;

impl Model<'_> {
    /// The share of work that a candidate's risk leaves.
    pub(crate) fn discount(&self, candidate: &Candidate) -> f64 {
        (1.0 - self.request.policy.availability_weight * candidate.offering.planned_risk())
            .max(DISCOUNT_FLOOR)
    }
}

/// What a pod counts as work.
#[derive(Debug, Clone, PartialEq)]
struct Taste {
    prefer: Preference,
    custom: Option<String>,
    gpu: bool,
}

pub(crate) struct Scoring<'a> {
    market: &'a Market,
    types: Vec<&'a InstanceType>,
    tastes: Vec<Taste>,
    /// By taste, then type.
    tables: Vec<Vec<Score>>,
    /// By type.
    pub cpu: Vec<Score>,
}

/// A pod's work: an amount, and the table to multiply it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Work {
    table: usize,
    /// Thousandths of a vCPU or a GPU.
    pub millis: u64,
}

impl Work {
    pub fn times(self, count: u32) -> Self {
        Self { millis: self.millis.saturating_mul(count.into()), ..self }
    }
}

/// A pod that requests no CPU still does some work.
pub(crate) fn working_cpu(pod: &Pod) -> crate::Millicores {
    if pod.requests.cpu.0 == 0 { Pod::DEFAULT_CPU } else { pod.requests.cpu }
}

impl<'a> Scoring<'a> {
    pub fn new(market: &'a Market, types: &[&'a InstanceType]) -> Self {
        let mut scoring = Self {
            market,
            types: types.to_vec(),
            tastes: Vec::new(),
            tables: Vec::new(),
            cpu: Vec::new(),
        };
        scoring.cpu = scoring.column(|scores| scores.cpu).0;
        scoring
    }

    pub fn work_of(&mut self, workload: &Workload, default: Preference) -> Result<Work, Error> {
        let (pod, gpus) = (&workload.pod, workload.pod.requests.gpus());
        let taste = Taste {
            prefer: pod.hardware.prefer.unwrap_or(default),
            custom: pod.hardware.score.clone(),
            gpu: gpus > 0,
        };
        let table = match self.tastes.iter().position(|known| *known == taste) {
            Some(table) => table,
            None => {
                self.require_custom(workload)?;
                self.tables.push(self.table(&taste));
                self.tastes.push(taste);
                self.tables.len() - 1
            }
        };
        Ok(Work {
            table,
            millis: if gpus > 0 { gpus.saturating_mul(1000) } else { working_cpu(pod).0 },
        })
    }

    /// Before the discount for risk.
    pub fn on(&self, work: Work, kind: u32) -> Score {
        let score = self.tables[work.table][kind as usize];
        score.with_value(score.value * (work.millis as f64 / 1000.0))
    }

    /// By type.
    pub fn gpu(&self) -> Vec<Score> {
        self.column(|scores| scores.gpu).0
    }

    fn require_custom(&self, workload: &Workload) -> Result<(), Error> {
        let names =
            || self.types.iter().flat_map(|instance_type| instance_type.scores.custom.keys());
        let Some(name) = workload
            .pod
            .hardware
            .score
            .as_ref()
            .filter(|name| !names().any(|known| known == *name))
        else {
            return Ok(());
        };
        let known: std::collections::BTreeSet<&str> = names().map(String::as_str).collect();
        let advice = if known.is_empty() {
            "add it with `market import`".into()
        } else {
            format!("choose from {}", Vec::from_iter(known).join(", "))
        };
        Err(Error::invalid(
            format!("{}: spotwright.io/score", workload.id),
            format!("the market has no benchmark {name:?}; {advice}"),
        ))
    }

    /// Each type's score, the lowest standing in for a missing one, and the reference's.
    fn column(&self, pick: impl Fn(&Scores) -> Option<Score>) -> (Vec<Score>, f64) {
        let mut known: Vec<f64> = self
            .types
            .iter()
            .filter_map(|instance_type| Some(pick(&instance_type.scores)?.value))
            .collect();
        let lowest = Score::inferred(known.iter().copied().reduce(f64::min).unwrap_or(1.0));
        let median = || {
            known.sort_by(f64::total_cmp);
            known.get(known.len() / 2).copied().unwrap_or(lowest.value)
        };
        let reference = pick(&self.market.reference).map_or_else(median, |score| score.value);
        (
            self.types
                .iter()
                .map(|instance_type| pick(&instance_type.scores).unwrap_or(lowest))
                .collect(),
            reference,
        )
    }

    fn table(&self, taste: &Taste) -> Vec<Score> {
        let (mut base, reference) =
            self.column(|scores| if taste.gpu { scores.gpu } else { scores.cpu });
        if let Some(name) = &taste.custom {
            let (custom, custom_reference) = self.column(|scores| scores.custom.get(name).copied());
            let per_gpu = |instance_type: &InstanceType| {
                instance_type.cpu.vcpus() / instance_type.kubelet.capacity.gpus().max(1) as f64
            };
            let scale = |instance_type| {
                reference / custom_reference * if taste.gpu { per_gpu(instance_type) } else { 1.0 }
            };
            base = custom
                .iter()
                .zip(&self.types)
                .map(|(score, kind)| score.with_value(score.value * scale(kind)))
                .collect();
        }
        // A GPU pod's speed is its GPU's, so `cpu` and `gpu` both weigh that.
        let is_speed =
            |dimension| dimension == Dimension::Cpu || (taste.gpu && dimension == Dimension::Gpu);
        let speed: f64 = taste
            .prefer
            .shares()
            .filter(|(dimension, _)| is_speed(*dimension))
            .map(|(_, share)| share)
            .sum();
        if speed >= 1.0 {
            return base;
        }
        let mut table: Vec<Score> = base
            .iter()
            .map(|score| {
                let mut weighed =
                    score.with_value(reference * (score.value / reference).powf(speed));
                weighed.inferred &= speed > 0.0;
                weighed
            })
            .collect();
        for (dimension, share) in
            taste.prefer.shares().filter(|(dimension, _)| !is_speed(*dimension))
        {
            for (score, ratio) in table.iter_mut().zip(self.ratios(dimension)) {
                score.value *= ratio.value.powf(share);
                score.inferred |= ratio.inferred;
            }
        }
        table
    }

    fn ratios(&self, dimension: Dimension) -> Vec<Score> {
        let per_vcpu = |size: fn(&InstanceType) -> crate::Bytes, reference| {
            (
                self.types
                    .iter()
                    .map(|kind| Score::measured(size(kind).gib() / kind.cpu.vcpus().max(1e-3)))
                    .collect(),
                reference,
            )
        };
        let (scores, reference): (Vec<Score>, f64) = match dimension {
            Dimension::Cpu => self.column(|scores| scores.cpu),
            Dimension::Gpu => self.column(|scores| scores.gpu),
            Dimension::MemoryBandwidth => self.column(|scores| scores.memory_bandwidth),
            Dimension::Network => self.column(|scores| scores.network),
            Dimension::Disk => self.column(|scores| scores.disk),
            Dimension::Memory => per_vcpu(|kind| kind.memory, REFERENCE_MEMORY),
            _ => per_vcpu(|kind| kind.local_disk, REFERENCE_LOCAL_DISK),
        };
        let ratio = |(score, kind): (Score, &&InstanceType)| match dimension {
            Dimension::Gpu if kind.kubelet.capacity.gpus() == 0 => Score::measured(ABSENT),
            Dimension::Cpu | Dimension::Gpu => score.with_value(score.value / reference),
            _ if score.value == 0.0 => Score::measured(ABSENT),
            Dimension::LocalDisk => {
                Score::measured((score.value / reference).clamp(ABSENT, SATURATION))
            }
            _ => score.with_value((score.value / reference).min(SATURATION)),
        };
        scores.into_iter().zip(&self.types).map(ratio).collect()
    }
}
