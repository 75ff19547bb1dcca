//! Runs questions within the server's limits, so that large ones cannot starve small ones.
//!
//! There are two lanes. A question that looks small starts in the small one; if it outstays
//! [`SMALL_TURN`] there, it starts again in the large one. So a wrong guess delays nobody for long.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus_client::registry::Registry;
use prost::Message;
use spotwright_proto::v1::PlanRequest;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

use super::admission::Deadline;
use super::lanes::Lane;
use crate::failure::Failure;
use crate::query::{Answer, DEFAULT_TIMEOUT, Question, Solver, Stop};
use crate::shared::{Markets, Shared};

/// The most that a small question has: about one application.
const SMALL_BYTES: usize = 512 << 10;
const SMALL_WORKLOADS: usize = 32;
/// A little over the default timeout, so that a small question with no flags never starts again.
const SMALL_TURN: Duration = DEFAULT_TIMEOUT.saturating_add(Duration::from_millis(500));
/// The most that the requests of open calls add up to, in each of the two sizes.
const HELD_BYTES: usize = 128 << 20;
/// The part of a caller's deadline to search in. The rest is for checking and sending the plan.
const SEARCH_SHARE: f64 = 0.8;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    max_timeout: Duration,
    queue: usize,
    solvers: usize,
}

impl Limits {
    pub fn new(max_timeout: Duration, queue: u16, solvers: Option<u16>) -> Self {
        // Two, so that one slow call blocks no lane; eight, since each solver needs its own memory.
        let by_cpus = || std::thread::available_parallelism().map_or(1, NonZero::get).clamp(2, 8);
        Self {
            max_timeout,
            queue: queue.into(),
            solvers: solvers.map_or_else(by_cpus, usize::from),
        }
    }
}

pub struct Solving {
    pub shared: Shared,
    max_timeout: Duration,
    small: Lane,
    large: Lane,
    small_bytes: Arc<Semaphore>,
    large_bytes: Arc<Semaphore>,
}

/// A question that the server has made room for.
pub struct Accepted {
    pub question: Question,
    small: bool,
    _bytes: OwnedSemaphorePermit,
}

impl Solving {
    pub fn new(shared: Shared, limits: Limits, registry: &mut Registry) -> Self {
        let [small, large] = Lane::pair(limits.solvers, limits.queue, registry);
        let [small_bytes, large_bytes] = [(); 2].map(|()| Arc::new(Semaphore::new(HELD_BYTES)));
        Self { shared, max_timeout: limits.max_timeout, small, large, small_bytes, large_bytes }
    }

    pub fn markets(&self) -> Result<Arc<Markets>, Status> {
        let markets = self.shared.markets.borrow().clone();
        if markets.is_empty() {
            return Err(Status::unavailable("no market is loaded yet; try again later"));
        }
        Ok(markets)
    }

    /// Parses `message`. Unless `ranks`, a question with no region gets the server's default.
    pub async fn accept(&self, message: PlanRequest, ranks: bool) -> Result<Arc<Accepted>, Status> {
        let size = message.encoded_len();
        let (lane, room) = match size {
            ..=SMALL_BYTES => (&self.small, &self.small_bytes),
            _ => (&self.large, &self.large_bytes),
        };
        let bytes = room.clone().try_acquire_many_owned(size.try_into().unwrap_or(u32::MAX));
        let bytes = bytes.map_err(|_| {
            Status::resource_exhausted("the server holds too many requests; try again later")
        })?;
        let mut question = lane.run(|_| Question::parse(message, None)).await??;
        if !ranks && question.region.is_none() {
            question.region = self.shared.regions.first().cloned();
        }
        if question.timeout > self.max_timeout {
            let limit = humantime::format_duration(self.max_timeout);
            question.warnings.push(format!("the server searches for at most {limit}"));
        }
        let small = size <= SMALL_BYTES && question.request.workloads.len() <= SMALL_WORKLOADS;
        Ok(Arc::new(Accepted { question, small, _bytes: bytes }))
    }

    /// Searches, and notes the plan's pools as worth a placement score.
    pub async fn solve<T: Send + 'static>(
        &self,
        markets: &Arc<Markets>,
        accepted: &Arc<Accepted>,
        deadline: Option<Deadline>,
        solver: Solver<T>,
    ) -> Result<Answer<T>, Status> {
        let answer = self.search(markets, accepted, deadline, solver).await?;
        self.shared.recent_pools.record(&answer.region, &answer.plan);
        Ok(answer)
    }

    /// Answers on `markets`, with the best plan so far if time runs short.
    pub async fn search<T: Send + 'static>(
        &self,
        markets: &Arc<Markets>,
        accepted: &Arc<Accepted>,
        deadline: Option<Deadline>,
        solver: Solver<T>,
    ) -> Result<Answer<T>, Status> {
        let attempt = |lane, turn: Duration| {
            let (markets, accepted) = (markets.clone(), accepted.clone());
            let (shutdown, max_timeout) = (self.shared.shutdown.clone(), self.max_timeout);
            Lane::run(lane, move |abandoned| {
                let started = Instant::now();
                let left = deadline.map(|Deadline(end)| end.saturating_duration_since(started));
                let allowed =
                    left.map_or(max_timeout, |t| t.mul_f64(SEARCH_SHARE).min(max_timeout));
                let outstayed = Cell::new(false);
                let stop = || {
                    let elapsed = started.elapsed();
                    if elapsed >= allowed || abandoned.is_cancelled() || shutdown.is_cancelled() {
                        return true;
                    }
                    outstayed.set(elapsed >= turn);
                    outstayed.get()
                };
                (solver(&markets, &accepted.question, &stop), outstayed.get())
            })
        };
        let mut outcome = None;
        if accepted.small {
            let (answer, outstayed) = attempt(&self.small, SMALL_TURN).await?;
            // With no time for a longer search, the plan in hand is the best there will be.
            let has_time =
                deadline.is_none_or(|Deadline(end)| end > Instant::now() + 2 * SMALL_TURN);
            outcome = Some(answer).filter(|_| !(outstayed && has_time));
        }
        let answer = match outcome {
            Some(answer) => answer,
            None => attempt(&self.large, Duration::MAX).await?.0,
        };
        Ok(answer?)
    }

    /// Runs searches of unknown size in the large lane, within the server's longest timeout.
    pub async fn run_large<T: Send + 'static>(
        &self,
        job: impl FnOnce(Stop) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let (shutdown, allowed) = (self.shared.shutdown.clone(), self.max_timeout);
        let running = self.large.run(move |abandoned| {
            let started = Instant::now();
            job(&|| {
                started.elapsed() >= allowed || abandoned.is_cancelled() || shutdown.is_cancelled()
            })
        });
        running.await
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        /// A status travels in a header, and clients refuse headers of over 8 KiB.
        const MAX_CHARS: usize = 600;
        let message: String = failure.to_string().chars().take(MAX_CHARS).collect();
        match failure {
            Failure::Input(_) => Self::invalid_argument(message),
            _ => Self::internal(message),
        }
    }
}
