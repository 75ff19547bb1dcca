//! The metrics, each as one number for one side of one run.

use crate::experiment::record::{Kind, Pair, Sample, Side};

/// Spot prices and benchmark scores are no more exact than this.
const USUAL_TOLERANCE: f64 = 0.05;
/// Controllers poll, batch and back off, so times vary more.
const TIMING_TOLERANCE: f64 = 0.10;

type Figure = fn(&Sample) -> Option<f64>;

pub(super) struct Metric {
    pub key: &'static str,
    pub name: &'static str,
    pub unit: &'static str,
    pub meaning: &'static str,
    pub higher_is_better: bool,
    /// The tolerance is the larger of this share of the baseline and of `least_difference`.
    pub tolerance: f64,
    pub least_difference: f64,
    /// True when leaving work undone could flatter it.
    pub flattered_by_backlog: bool,
    pub value: fn(&View) -> Option<f64>,
}

/// One side of a run.
pub(super) struct View<'a> {
    side: &'a Side,
    kind: Kind,
    /// The samples at which both sides had the same job in hand.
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

pub(super) fn metrics(kind: Kind) -> Vec<Metric> {
    let plain = |key, name, unit, meaning, value| Metric {
        key,
        name,
        unit,
        meaning,
        higher_is_better: false,
        tolerance: USUAL_TOLERANCE,
        least_difference: 0.0,
        // An autoscaler that asks for too few pods also has few that wait.
        flattered_by_backlog: kind == Kind::Trace,
        value,
    };
    let counted = |metric| Metric { least_difference: 0.5, ..metric };
    let timed = |least_difference, metric| Metric {
        tolerance: TIMING_TOLERANCE,
        least_difference,
        ..metric
    };
    let used = |metric| Metric { flattered_by_backlog: true, ..metric };
    let higher = |metric| Metric { higher_is_better: true, ..metric };
    let mut all = vec![
        counted(plain(
            PENDING,
            "Pending pods at the end",
            "pods",
            "Pods asked for and not running. One that was refused or dropped still counts.",
            |view: &View| view.last(|sample| sample.pending_pods),
        )),
        timed(
            1.0,
            plain(
                "meanPendingPods",
                "Pending pods, mean",
                "pods",
                "The same backlog, averaged over the run.",
                |view| view.ratio(|sample| Some(sample.pending_pods.into()), |_| Some(1.0)),
            ),
        ),
        timed(
            2.0,
            plain(
                "timeToBind",
                "Time to bind, mean",
                "s",
                "From asking for a pod until it has a node. One that got none counts for as long as it waited.",
                |view| mean(&view.side.seconds_to_bind),
            ),
        ),
        timed(
            2.0,
            plain(
                "timeToBindP95",
                "Time to bind, p95",
                "s",
                "The wait that 95% of those pods stayed within.",
                |view| percentile(view.side.seconds_to_bind.iter().copied(), 95),
            ),
        ),
        higher(used(plain(
            "workPerDollar",
            "Work per dollar",
            "vCPU h/$",
            "Hours of the reference machine's vCPU that pods got done, over what the nodes cost.",
            |view| view.work_per_dollar(),
        ))),
        used(plain(
            "hourlyCost",
            "Cost",
            "$/h",
            "The market's price of the launched nodes, booting and draining ones included.",
            |view| view.footprint(|sample| sample.hourly_cost_usd),
        )),
        higher(timed(
            0.0,
            plain(
                "readyWorkers",
                "Ready workers",
                "%",
                "The share of paid node time in which the node was ready. A count alone is neither good nor bad.",
                |view| {
                    view.ratio(
                        |s| Some(100.0 * f64::from(s.ready_nodes)),
                        |s| Some(s.launched_nodes.into()),
                    )
                },
            ),
        )),
        counted(plain(
            "restarts",
            "Restarts",
            "restarts",
            "Containers that the kubelet started again.",
            |view| view.last(|sample| sample.restarts),
        )),
        counted(used(plain(
            "displacedPods",
            "Displaced pods",
            "pods",
            "Pods that ended because their node was interrupted or consolidated.",
            |view| Some(view.side.displaced_pods.into()),
        ))),
        used(plain(
            "usedCpu",
            "CPU used",
            "vCPU",
            "By the experiment's pods, from the metrics API.",
            |view| view.usage(|sample| sample.used_cpu),
        )),
        used(plain("usedMemory", "Memory used", "GiB", "By the same pods.", |view| {
            view.usage(|sample| sample.used_gib)
        })),
        used(plain("requestedCpu", "CPU requested", "vCPU", "By the same pods.", |view| {
            view.footprint(|sample| Some(sample.requested_cpu))
        })),
        used(plain("requestedMemory", "Memory requested", "GiB", "By the same pods.", |view| {
            view.footprint(|sample| Some(sample.requested_gib))
        })),
        used(plain(
            "watts",
            "Dynamic power, estimated",
            "W",
            "2.76 W for each vCPU in use.",
            |view| view.usage(|sample| sample.watts),
        )),
    ];
    if kind == Kind::Trace {
        let unserved = timed(
            0.5,
            plain(
                UNSERVED,
                "Demand over capacity",
                "%",
                "The share of demand that running pods could not do within their requests. Asking for too few pods shows here.",
                |view| view.ratio(|s| Some(100.0 * (s.demand? - s.work?).max(0.0)), |s| s.demand),
            ),
        );
        all.insert(0, unserved);
    }
    all
}
