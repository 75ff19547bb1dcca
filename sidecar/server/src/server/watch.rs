//! `WatchPlan`: plans again after each refresh of the market, and sends the plans that matter.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use spotwright_optimizer::{Market, Plan};
use spotwright_proto::v1::{PlanRequest, PlanResponse};
use tokio::sync::{Semaphore, mpsc};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};
use tracing::Instrument;

use super::admission::Deadline;
use super::metrics::GaugeGuard;
use super::solver_pool::{Accepted, Ask, SolverPool};
use crate::{markets, query};

/// Each costs a solve whenever the market is refreshed.
const MAX_WATCHES: usize = 256;
/// How long a watch waits when the queue is full.
const RETRY: Duration = Duration::from_secs(1);

type Message = Result<PlanResponse, Status>;

pub struct Watches {
    solvers: Arc<SolverPool>,
    places: Arc<Semaphore>,
    /// Watches plan again one at a time, so that a refresh does not fill the queues of callers.
    turn: Arc<Semaphore>,
    open: Gauge,
}

impl Watches {
    pub fn new(solvers: Arc<SolverPool>, open: Gauge) -> Self {
        let places = Arc::new(Semaphore::new(MAX_WATCHES));
        Self { solvers, places, turn: Arc::new(Semaphore::new(1)), open }
    }

    /// Makes the first plan, so that bad input fails the call itself.
    pub async fn open(
        &self,
        message: PlanRequest,
        deadline: Option<Deadline>,
    ) -> Result<ReceiverStream<Message>, Status> {
        let full = || format!("{MAX_WATCHES} watches are open, which is the limit");
        let place = self.places.clone().try_acquire_owned();
        let place = place.map_err(|_| Status::resource_exhausted(full()))?;
        let accepted = self.solvers.accept(message, Ask::Plan).await?;
        let markets = self.solvers.markets()?;
        let first = self.solvers.solve(&markets, &accepted, deadline, query::plan).await?;
        self.solvers.record(&first);
        let watch = Watch {
            solvers: self.solvers.clone(),
            turn: self.turn.clone(),
            accepted,
            market: markets::choose(&markets, Some(&first.region))?.clone(),
            sent: first.plan,
        };
        // Room for one plan: a slow reader gets the latest market's, not a backlog.
        let (sender, receiver) = mpsc::channel(1);
        let _ = sender.try_send(Ok(first.reply));
        let held = (place, GaugeGuard::new(&self.open));
        let task = async move {
            watch.run(&sender, deadline).await;
            drop(held);
        };
        self.solvers.shared.tasks.spawn(task.in_current_span());
        Ok(ReceiverStream::new(receiver))
    }
}

struct Watch {
    solvers: Arc<SolverPool>,
    turn: Arc<Semaphore>,
    accepted: Arc<Accepted>,
    /// The market that was last planned on.
    market: Arc<Market>,
    sent: Plan,
}

impl Watch {
    async fn run(mut self, sender: &mpsc::Sender<Message>, deadline: Option<Deadline>) {
        let shutdown = self.solvers.shared.shutdown.clone();
        let expired = async {
            match deadline {
                Some(Deadline(end)) => tokio::time::sleep_until(end.into()).await,
                None => std::future::pending().await,
            }
        };
        let last = tokio::select! {
            biased;
            () = sender.closed() => return,
            () = shutdown.cancelled() => Status::unavailable("the server is stopping; watch again"),
            () = expired => Status::deadline_exceeded("the watch's deadline passed"),
            ended = self.follow(sender) => ended,
        };
        // A reader that takes nothing must not hold up a shutdown.
        let _ = sender.send_timeout(Err(last), RETRY).await;
    }

    /// Sends plans until there is a reason to end the stream.
    async fn follow(&mut self, sender: &mpsc::Sender<Message>) -> Status {
        let mut refreshes = self.solvers.shared.markets.subscribe();
        loop {
            let Ok(slot) = sender.reserve().await else { return Status::cancelled("") };
            match self.plan_if_changed().await {
                Ok(Some(reply)) => slot.send(Ok(reply)),
                Ok(None) => drop(slot),
                Err(status) if status.code() == Code::ResourceExhausted => {
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
                Err(status) => return status,
            }
            if refreshes.changed().await.is_err() {
                return Status::unavailable("the server is stopping; watch again");
            }
        }
    }

    async fn plan_if_changed(&mut self) -> Result<Option<PlanResponse>, Status> {
        let _turn = self.turn.acquire().await;
        let all = self.solvers.markets()?;
        let market = markets::choose(&all, Some(&self.market.region))?.clone();
        if Arc::ptr_eq(&market, &self.market) {
            return Ok(None);
        }
        // Only this region, so that a watch on the default one survives the arrival of others.
        let only = Arc::new([(market.region.clone(), market.clone())].into());
        let fresh = self.solvers.solve(&only, &self.accepted, None, query::plan).await?;
        self.solvers.record(&fresh);
        self.market = market;
        if !query::is_significant(&self.market, &self.accepted.question, &self.sent, &fresh.plan) {
            return Ok(None);
        }
        self.sent = fresh.plan;
        Ok(Some(fresh.reply))
    }
}
