//! The load that both clusters get. A stimulus and a seed determine the [`Script`] of one run.

use std::time::Duration;

use fastrand::Rng;
use spotwright_optimizer::{Bytes, Millicores};
use spotwright_server::failure::Failure;

use crate::experiment::record::Kind;

/// As in the two-cluster comparison of Borg-Orchestrator.
const BURST_REPLICAS: u32 = 130;
const STORM_REPLICAS: u32 = 60;
pub(crate) const WAVES: u32 = 3;
/// The same for every spot pool, so that trusting the published risk earns no advantage.
pub(crate) const POOL_LOSS_CHANCE: f64 = 0.5;
/// The busiest row of a trace needs this many vCPUs of the reference machine.
const PEAK_DEMAND: f64 = 20.0;
/// Enough for the peak at half of the target, on the reference machine.
const MOST_TRACE_REPLICAS: u32 = 60;
/// HPA's setting in the LARE-HPA paper.
pub(crate) const TARGET_CPU_PERCENT: u32 = 75;
/// vCPUs of the NodePool: a backstop, far above what the pods need. Karpenter counts each new claim as
/// the largest type that it could become, so a snug limit would force small nodes on the baseline alone.
pub(crate) const CPU_LIMIT: u32 = 1000;
const POD_MILLICORES: [u64; 4] = [500, 1000, 1500, 2000];
const GIB_PER_VCPU: [u64; 2] = [2, 4];

/// A kind of load.
#[derive(Debug, Clone)]
pub enum Stimulus {
    /// From no pods to 130, spread evenly over zones.
    Burst,
    /// A stretch of recorded requests, left to each side's autoscaler.
    Trace(Trace),
    /// Waves of lost spot pools under a steady workload.
    Storm,
}

/// Recorded requests.
#[derive(Debug, Clone)]
pub struct Trace {
    /// What the report calls it.
    pub name: String,
    /// The time that a row covers.
    pub interval: Duration,
    /// Requests in each row.
    pub requests: Vec<f64>,
    /// How many times faster than recorded to play it; 1 or more.
    pub speed: u32,
}

/// One seed's stimulus.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Script {
    pub kind: Kind,
    pub seed: u32,
    /// A burst or a storm ends sooner, once both sides are at rest.
    pub duration: Duration,
    pub cpu: Millicores,
    pub memory: Bytes,
    /// Running before the clock starts.
    pub warm_replicas: u32,
    /// What a burst or a storm asks for throughout, and what an autoscaler may ask for.
    pub most_replicas: u32,
    pub window: Option<Window>,
}

/// The stretch of a trace that a seed drew.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Window {
    first_row: usize,
    /// In vCPUs of the reference machine.
    demand: Vec<f64>,
    /// How long a row is played.
    pub step: Duration,
    pub speed: u32,
}

impl Stimulus {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Burst => Kind::Burst,
            Self::Trace(_) => Kind::Trace,
            Self::Storm => Kind::Storm,
        }
    }

    pub(crate) fn default_duration(&self) -> Duration {
        Duration::from_mins(match self {
            Self::Burst => 10,
            Self::Storm => 30,
            Self::Trace(_) => 60,
        })
    }

    pub(crate) fn script(&self, seed: u32, duration: Duration) -> Result<Script, Failure> {
        let mut random = Rng::with_seed(seed.into());
        let millicores = random.choice(POD_MILLICORES).unwrap_or(1000);
        let gib_per_vcpu = random.choice(GIB_PER_VCPU).unwrap_or(2);
        let steady = |warm_replicas, most_replicas| Script {
            kind: self.kind(),
            seed,
            duration,
            cpu: Millicores(millicores),
            memory: Bytes((gib_per_vcpu << 30) * millicores / 1000),
            warm_replicas,
            most_replicas,
            window: None,
        };
        Ok(match self {
            Self::Burst => steady(0, BURST_REPLICAS),
            Self::Storm => steady(STORM_REPLICAS, STORM_REPLICAS),
            Self::Trace(trace) => {
                let window = trace.window(&mut random, duration)?;
                let replicas = window.at(Duration::ZERO) * 100.0 / f64::from(TARGET_CPU_PERCENT);
                Script {
                    cpu: Millicores(1000),
                    memory: Bytes(2 << 30),
                    window: Some(window),
                    ..steady((replicas.ceil() as u32).max(1), MOST_TRACE_REPLICAS)
                }
            }
        })
    }
}

impl Trace {
    fn window(&self, random: &mut Rng, duration: Duration) -> Result<Window, Failure> {
        let refuse = |problem: String| Failure::Input(format!("{}: {problem}", self.name));
        let step = self.interval / self.speed.max(1);
        if step < Duration::from_secs(1) {
            return Err(refuse("a row would last under a second; lower --speed".into()));
        }
        let rows = (duration.div_duration_f64(step).ceil() as usize).max(1);
        let Some(last_start) = self.requests.len().checked_sub(rows) else {
            let has = self.requests.len();
            return Err(refuse(format!("has {has} rows and needs {rows}; shorten --duration")));
        };
        let first_row = random.u64(..=last_start as u64) as usize;
        let requests = self.requests.iter().skip(first_row).take(rows);
        let peak = requests.clone().copied().fold(0.0, f64::max);
        if peak <= 0.0 {
            let row = first_row + 1;
            return Err(refuse(format!("has no requests from row {row}; choose other --seeds")));
        }
        let demand = requests.map(|count| count / peak * PEAK_DEMAND).collect();
        Ok(Window { first_row, demand, step, speed: self.speed })
    }
}

impl Window {
    pub fn at(&self, elapsed: Duration) -> f64 {
        let row = elapsed.div_duration_f64(self.step) as usize;
        self.demand.get(row).or(self.demand.last()).copied().unwrap_or_default()
    }

    /// A time of the recorded world as it is played, in whole seconds and at least one.
    pub fn compressed(&self, seconds: u32) -> u32 {
        seconds.div_ceil(self.speed.max(1)).max(1)
    }
}

impl Script {
    /// The most vCPUs that a side's pods request.
    pub fn most_cpu(&self) -> u32 {
        (self.cpu.vcpus() * f64::from(self.most_replicas)).ceil() as u32
    }

    /// Whether a wave takes a spot pool. The answer does not depend on who has nodes there.
    pub fn interrupts(&self, wave: u32, instance_type: &str, zone: &str) -> bool {
        let pool = format!("{wave}/{instance_type}/{zone}");
        let mix = |state: u64, byte: u8| Rng::with_seed(state ^ u64::from(byte)).u64(..);
        let first = Rng::with_seed(self.seed.into()).u64(..);
        Rng::with_seed(pool.bytes().fold(first, mix)).f64() < POOL_LOSS_CHANCE
    }

    pub fn describe(&self) -> String {
        let pods = format!("pods of {} vCPU and {} GiB", self.cpu.vcpus(), self.memory.gib());
        let replicas = self.most_replicas;
        let load = match (&self.window, self.kind) {
            (Some(Window { first_row, demand, .. }), _) => format!(
                "Rows {} to {} of the trace, scaled to a peak of {PEAK_DEMAND} reference vCPUs, \
                 on 1 to {replicas} {pods}",
                first_row + 1,
                first_row + demand.len()
            ),
            (None, Kind::Storm) => {
                format!("{WAVES} waves of interruptions under {replicas} {pods}, spread over zones")
            }
            (None, _) => format!("From 0 to {replicas} {pods}, spread over zones"),
        };
        load + "."
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    fn trace(requests: Vec<f64>, speed: u32) -> Stimulus {
        Stimulus::Trace(Trace { name: "t.csv".into(), interval: MINUTE, requests, speed })
    }

    #[test]
    fn a_seed_always_draws_the_same_script_and_seeds_differ() {
        let ramp = trace((1..=1000).map(f64::from).collect(), 20);
        for stimulus in [Stimulus::Burst, Stimulus::Storm, ramp] {
            let drawn = |seed| stimulus.script(seed, MINUTE).unwrap().describe();
            assert_eq!(drawn(7), drawn(7));
            assert!((1..10).any(|seed| drawn(seed) != drawn(0)));
        }
    }

    #[test]
    fn a_wave_takes_about_half_of_the_pools_and_the_next_takes_others() {
        let script = Stimulus::Storm.script(1, MINUTE).unwrap();
        let struck = |wave| -> Vec<_> {
            (0..1000).filter(|n| script.interrupts(wave, &format!("c{n}.large"), "a")).collect()
        };
        let (first, second) = (struck(0), struck(1));
        assert!((430..570).contains(&first.len()), "{}", first.len());
        let again = first.iter().filter(|pool| second.contains(pool)).count();
        assert!((190..310).contains(&again), "{again}");
    }

    #[test]
    fn a_trace_is_scaled_to_its_peak_and_played_at_its_speed() {
        let script = trace(vec![5.0, 10.0, 0.0], 3).script(1, MINUTE).unwrap();
        let at = |seconds| script.window.as_ref().unwrap().at(Duration::from_secs(seconds));
        assert_eq!([at(0), at(19), at(20), at(40), at(999)], [10.0, 10.0, 20.0, 0.0, 0.0]);
        assert_eq!(script.warm_replicas, 14);
    }

    #[test]
    fn refuses_a_trace_that_is_short_empty_or_played_too_fast() {
        let refusal = |stimulus: Stimulus| stimulus.script(1, MINUTE).unwrap_err().to_string();
        assert!(refusal(trace(vec![1.0], 3)).contains("has 1 rows and needs 3"));
        assert!(refusal(trace(vec![0.0; 3], 3)).contains("has no requests"));
        assert!(refusal(trace(vec![1.0; 999], 61)).contains("lower --speed"));
    }
}
