//! The metrics, each as one number for one side of one run.

use serde::Serialize;

use crate::experiment::record::{Kind, Pair, Sample, Side};

/// Spot prices and benchmark scores are no more exact than this.
const USUAL_TOLERANCE: f64 = 0.05;
/// Controllers poll, batch and back off, so times vary more.
const TIMING_TOLERANCE: f64 = 0.10;

type Figure = fn(&Sample) -> Option<f64>;

/// A figure that the two sides are compared on.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metric {
    pub key: &'static str,
    pub name: &'static str,
    /// Of the figures and the tolerance.
    pub unit: &'static str,
    meaning: &'static str,
    pub(super) higher_is_better: bool,
    /// The tolerance is the larger of the first as a share of the baseline, and the second in `unit`.
    #[serde(skip)]
    pub(super) tolerance: (f64, f64),
    /// True when a side could improve it by leaving work undone.
    #[serde(skip)]
    pub(super) flattered_by_backlog: bool,
    #[serde(skip)]
    pub(super) value: fn(&View) -> Option<f64>,
}

/// One side of a run.
pub(super) struct View<'a> {
    side: &'a Side,
    kind: Kind,
    /// The samples at which both sides ran the same number of pods, the most that either reached.
    alike: Vec<Sample>,
}

impl<'a> View<'a> {
    /// Outside a trace, a side that runs fewer pods also uses less, and that is no merit.
    pub fn of(sides: &'a Pair<Side>, kind: Kind) -> Pair<Self> {
        let moments = || sides.baseline.samples.iter().zip(&sides.experimental.samples);
        let most = moments().map(|(one, other)| one.running_pods.max(other.running_pods)).max();
        let is_alike = |(one, other): (&Sample, &Sample)| {
            kind == Kind::Trace || Some(one.running_pods.min(other.running_pods)) == most
        };
        sides.map(|side| {
            let flagged = side.samples.iter().zip(moments().map(is_alike));
            let mut alike = flagged.filter_map(|(sample, alike)| alike.then_some(*sample));
            // Of a burst, what counts is the fleet that it leaves behind.
            let alike = if kind == Kind::Burst {
                Vec::from_iter(alike.next_back())
            } else {
                alike.collect()
            };
            Self { side, kind, alike }
        })
    }

    /// Each sample holds until the next.
    fn integral(&self, figure: Figure) -> Option<f64> {
        let spans = self.side.samples.iter().zip(self.side.samples.iter().skip(1));
        spans.map(|(sample, next)| Some(figure(sample)? * (next.second - sample.second))).sum()
    }

    fn ratio(&self, over: Figure, under: Figure) -> Option<f64> {
        Some(self.integral(over)? / self.integral(under).filter(|sum| *sum > 0.0)?)
    }

    fn footprint(&self, figure: Figure) -> Option<f64> {
        mean(&self.alike.iter().filter_map(figure).collect::<Vec<_>>())
    }

    /// The metrics API lags behind pods that start, and the median passes over that.
    fn usage(&self, figure: Figure) -> Option<f64> {
        match self.kind {
            Kind::Trace => self.footprint(figure),
            Kind::Burst | Kind::Storm => percentile(self.alike.iter().filter_map(figure), 50),
        }
    }

    /// A burst's nodes would run on for hours, so the minute in which they boot must not decide it.
    fn work_per_dollar(&self) -> Option<f64> {
        let (work, cost): (Figure, Figure) = (|s| s.work, |s| s.hourly_cost_usd);
        match self.kind {
            Kind::Burst => Some(self.footprint(work)? / self.footprint(cost)?),
            Kind::Trace | Kind::Storm => self.ratio(work, cost),
        }
    }

    fn last(&self, figure: fn(&Sample) -> u32) -> Option<f64> {
        self.side.samples.last().map(|sample| figure(sample).into())
    }
}

pub(super) fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// By nearest rank.
fn percentile(values: impl Iterator<Item = f64>, percent: usize) -> Option<f64> {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).checked_sub(1)?).copied()
}

pub(super) const PENDING: &str = "pendingPods";
pub(super) const UNSERVED: &str = "unservedDemand";

/// A number of things, where a difference under half of one is none.
const COUNT: Metric = Metric {
    key: "",
    name: "",
    unit: "",
    meaning: "",
    higher_is_better: false,
    tolerance: (USUAL_TOLERANCE, 0.5),
    flattered_by_backlog: false,
    value: |_| None,
};
const WAIT: Metric = Metric { tolerance: (TIMING_TOLERANCE, 2.0), ..COUNT };
/// What running the pods takes.
const FOOTPRINT: Metric =
    Metric { tolerance: (USUAL_TOLERANCE, 0.0), flattered_by_backlog: true, ..COUNT };

pub(super) const METRICS: &[Metric] = &[
    Metric {
        key: UNSERVED,
        name: "Demand over capacity",
        unit: "%",
        meaning: "The share of demand that running pods could not do within their requests. Asking for too few pods shows here.",
        value: |view| view.ratio(|s| Some(100.0 * (s.demand? - s.work?).max(0.0)), |s| s.demand),
        tolerance: (TIMING_TOLERANCE, 0.5),
        ..COUNT
    },
    Metric {
        key: PENDING,
        name: "Pending pods at the end",
        unit: "pods",
        meaning: "Pods asked for and not running. One that was refused or dropped still counts.",
        value: |view| view.last(|sample| sample.pending_pods),
        ..COUNT
    },
    Metric {
        key: "meanPendingPods",
        name: "Pending pods, mean",
        unit: "pods",
        meaning: "The same backlog, averaged over the run.",
        value: |view| view.ratio(|sample| Some(sample.pending_pods.into()), |_| Some(1.0)),
        tolerance: (TIMING_TOLERANCE, 1.0),
        ..COUNT
    },
    Metric {
        key: "timeToBind",
        name: "Time to bind, mean",
        unit: "s",
        meaning: "From asking for a pod until it has a node. One that got none counts for as long as it waited.",
        value: |view| mean(&view.side.seconds_to_bind),
        ..WAIT
    },
    Metric {
        key: "timeToBindP95",
        name: "Time to bind, p95",
        unit: "s",
        meaning: "The wait that 95% of those pods stayed within.",
        value: |view| percentile(view.side.seconds_to_bind.iter().copied(), 95),
        ..WAIT
    },
    Metric {
        key: "workPerDollar",
        name: "Work per dollar",
        unit: "vCPU h/$",
        meaning: "Hours of the reference machine's vCPU that pods got done, over what the nodes cost.",
        value: |view| view.work_per_dollar(),
        higher_is_better: true,
        ..FOOTPRINT
    },
    Metric {
        key: "hourlyCost",
        name: "Cost",
        unit: "$/h",
        meaning: "The market's price of the launched nodes, booting and draining ones included.",
        value: |view| view.footprint(|sample| sample.hourly_cost_usd),
        ..FOOTPRINT
    },
    Metric {
        key: "readyWorkers",
        name: "Ready workers",
        unit: "%",
        meaning: "The share of paid node time in which the node was ready. A count alone is neither good nor bad.",
        value: |view| {
            view.ratio(
                |s| Some(100.0 * f64::from(s.ready_nodes)),
                |s| Some(s.launched_nodes.into()),
            )
        },
        higher_is_better: true,
        tolerance: (TIMING_TOLERANCE, 0.0),
        ..COUNT
    },
    Metric {
        key: "restarts",
        name: "Restarts",
        unit: "restarts",
        meaning: "Containers that the kubelet started again.",
        value: |view| view.last(|sample| sample.restarts),
        ..COUNT
    },
    Metric {
        key: "displacedPods",
        name: "Displaced pods",
        unit: "pods",
        meaning: "Pods that ended because their node was interrupted or consolidated.",
        value: |view| Some(view.side.displaced_pods.into()),
        flattered_by_backlog: true,
        ..COUNT
    },
    Metric {
        key: "usedCpu",
        name: "CPU used",
        unit: "vCPU",
        meaning: "By the experiment's pods, from the metrics API.",
        value: |view| view.usage(|sample| sample.used_cpu),
        ..FOOTPRINT
    },
    Metric {
        key: "usedMemory",
        name: "Memory used",
        unit: "GiB",
        meaning: "By the same pods.",
        value: |view| view.usage(|sample| sample.used_gib),
        ..FOOTPRINT
    },
    Metric {
        key: "requestedCpu",
        name: "CPU requested",
        unit: "vCPU",
        meaning: "By the same pods.",
        value: |view| view.footprint(|sample| Some(sample.requested_cpu)),
        ..FOOTPRINT
    },
    Metric {
        key: "requestedMemory",
        name: "Memory requested",
        unit: "GiB",
        meaning: "By the same pods.",
        value: |view| view.footprint(|sample| Some(sample.requested_gib)),
        ..FOOTPRINT
    },
    Metric {
        key: "watts",
        name: "Dynamic power, estimated",
        unit: "W",
        meaning: "2.76 W for each vCPU in use.",
        value: |view| view.usage(|sample| sample.watts),
        ..FOOTPRINT
    },
];
