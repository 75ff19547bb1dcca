//! Runs questions within the server's limits, so that large ones cannot starve small ones.
//!
//! There are two lanes. A question that looks small starts in the small one; if it runs there for
//! longer than [`SMALL_TURN`], it starts again in the large one. So a wrong guess delays nobody for long.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;
use prometheus_client::registry::Registry;
use prost::Message;
use spotwright_proto::v1::PlanRequest;
use tokio::sync::OwnedSemaphorePermit;
use tonic::Status;

use super::admission::Deadline;
use super::lanes::Lane;
use crate::flags::duration;
use crate::query::{Answer, DEFAULT_TIMEOUT, Question, Solver, Stop};
use crate::shared::{Markets, Shared};

/// The most that a small question has: about one application.
const SMALL_BYTES: usize = 512 << 10;
const SMALL_WORKLOADS: usize = 32;
/// A little over the default timeout, so that a small question with no flags never starts again.
const SMALL_TURN: Duration = DEFAULT_TIMEOUT.saturating_add(Duration::from_millis(500));
/// The part of a caller's deadline to search in. The rest is for checking and sending the plan.
const SEARCH_SHARE: f64 = 0.8;

#[derive(Debug, clap::Args)]
pub struct Limits {
    /// The longest that one call may search, whatever it asks for
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    max_timeout: Duration,
    /// Calls that may wait in each of the two lanes; more get RESOURCE_EXHAUSTED
    #[arg(long, value_name = "N", default_value_t = 128)]
    queue: u16,
    /// Plans that each lane solves at once [default: the number of CPUs, from 2 to 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=128))]
    solvers: Option<u16>,
}

pub struct SolverPool {
    pub shared: Shared,
    max_timeout: Duration,
    small: Lane,
    large: Lane,
}

/// What a request message is sent for.
#[derive(Clone, Copy, PartialEq)]
pub enum Ask {
    Plan,
    Compare,
    Audit,
}

/// A question that the server has made room for.
pub struct Accepted {
    pub question: Question,
    small: bool,
    _bytes: OwnedSemaphorePermit,
}

impl SolverPool {
    pub fn new(shared: Shared, limits: Limits, registry: &mut Registry) -> Self {
        // Two, so that one slow call blocks no lane; eight, since each solver needs its own memory.
        let by_cpus = || std::thread::available_parallelism().map_or(1, NonZero::get).clamp(2, 8);
        let solvers = limits.solvers.map_or_else(by_cpus, usize::from);
        let [small, large] = Lane::pair(solvers, limits.queue.into(), registry);
        Self { shared, max_timeout: limits.max_timeout, small, large }
    }

    pub fn markets(&self) -> Result<Arc<Markets>, Status> {
        let markets = self.shared.markets.borrow().clone();
        if markets.is_empty() {
            return Err(Status::unavailable("no market is loaded yet; try again later"));
        }
        Ok(markets)
    }

    /// Parses `message`. Unless it is to compare regions, a question with none gets the server's default.
    pub async fn accept(&self, message: PlanRequest, ask: Ask) -> Result<Arc<Accepted>, Status> {
        let size = message.encoded_len();
        let lane = if size <= SMALL_BYTES { &self.small } else { &self.large };
        let bytes = lane.reserve_bytes(size)?;
        let parse = if ask == Ask::Audit { Question::parse_audit } else { Question::parse };
        let mut question = lane.run(move |_| parse(message, None)).await??;
        if ask != Ask::Compare && question.region.is_none() {
            question.region = self.shared.regions.first().cloned();
        }
        if question.timeout > self.max_timeout {
            let limit = humantime::format_duration(self.max_timeout);
            question.warnings.push(format!("the server searches for at most {limit}"));
        }
        let small = size <= SMALL_BYTES
            && question.request.workloads.len() <= SMALL_WORKLOADS
            && ask != Ask::Audit;
        Ok(Arc::new(Accepted { question, small, _bytes: bytes }))
    }

    /// Answers on `markets`, with the best plan so far if time runs short.
    pub async fn solve<T: Send + 'static>(
        &self,
        markets: &Arc<Markets>,
        accepted: &Arc<Accepted>,
        deadline: Option<Deadline>,
        solver: Solver<T>,
    ) -> Result<Answer<T>, Status> {
        let attempt = |lane, turn: Duration| {
            let (markets, accepted) = (markets.clone(), accepted.clone());
            self.run(lane, deadline, move |stop| {
                let (started, overran) = (Instant::now(), Cell::new(false));
                let turn_is_over = || {
                    overran.set(started.elapsed() >= turn);
                    overran.get()
                };
                let out_of_time = &|| (stop.out_of_time)() || turn_is_over();
                (solver(&markets, &accepted.question, Stop { out_of_time, ..stop }), overran.get())
            })
        };
        if accepted.small {
            let (answer, overran) = attempt(&self.small, SMALL_TURN).await?;
            // With no time for a longer search, the plan in hand is the best there will be.
            let late = deadline.is_some_and(|Deadline(end)| end <= Instant::now() + 2 * SMALL_TURN);
            if !overran || late {
                return Ok(answer?);
            }
        }
        Ok(attempt(&self.large, Duration::MAX).await?.0?)
    }

    /// Notes the pools of a caller's plan as worth a placement score.
    pub fn record<T>(&self, Answer { region, plan, .. }: &Answer<T>) {
        self.shared.recent_pools.record_beside(region, plan, &[], Utc::now());
    }

    /// Runs searches of unknown size.
    pub async fn run_large<T: Send + 'static>(
        &self,
        job: impl FnOnce(Stop) -> T + Send + 'static,
    ) -> Result<T, Status> {
        self.run(&self.large, None, job).await
    }

    /// The job is told to stop at its time limit, when its caller has left, and at shutdown.
    async fn run<T: Send + 'static>(
        &self,
        lane: &Lane,
        deadline: Option<Deadline>,
        job: impl FnOnce(Stop) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let (shutdown, longest) = (self.shared.shutdown.clone(), self.max_timeout);
        let running = lane.run(move |abandoned| {
            let started = Instant::now();
            let left = deadline.map(|Deadline(end)| end.saturating_duration_since(started));
            let limit = left.map_or(longest, |left| left.mul_f64(SEARCH_SHARE).min(longest));
            job(Stop {
                out_of_time: &|| started.elapsed() >= limit || shutdown.is_cancelled(),
                abandoned: &|| abandoned.is_cancelled(),
            })
        });
        running.await
    }
}
