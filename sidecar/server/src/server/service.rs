//! `spotwright.v1.Optimizer`.

use std::sync::Arc;
use std::time::Duration;

use spotwright_proto::v1::optimizer_server::Optimizer;
use spotwright_proto::v1::{
    AuditResponse, CompareResponse, GetMarketRequest, GetMarketResponse, PlanRequest, PlanResponse,
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};
use tracing::Instrument;

use super::admission::Deadline;
use super::metrics::Metrics;
use super::solver_pool::{Ask, SolverPool};
use super::watch::Watches;
use crate::query::{self, Solver};

/// tonic reports an expired deadline as CANCELLED, so ours fires this much earlier.
const AHEAD_OF_TONIC: Duration = Duration::from_millis(5);

pub struct Service {
    solvers: Arc<SolverPool>,
    watches: Watches,
    metrics: Metrics,
}

impl Service {
    pub fn new(solvers: Arc<SolverPool>, metrics: Metrics) -> Self {
        Self { watches: Watches::new(solvers.clone(), metrics.watches.clone()), solvers, metrics }
    }

    async fn answer<T: Send + 'static>(
        &self,
        message: PlanRequest,
        deadline: Option<Deadline>,
        ask: Ask,
        solver: Solver<T>,
    ) -> Result<T, Status> {
        let accepted = self.solvers.accept(message, ask).await?;
        let answer =
            self.solvers.solve(&self.solvers.markets()?, &accepted, deadline, solver).await?;
        self.solvers.record(&answer);
        Ok(answer.reply)
    }

    /// Runs one call within its deadline, and records how it ended.
    async fn call<M, T, F: Future<Output = Result<T, Status>>>(
        &self,
        method: &'static str,
        request: Request<M>,
        handle: impl FnOnce(M, Option<Deadline>) -> F,
    ) -> Result<Response<T>, Status> {
        let peer = request.remote_addr().map(tracing::field::display);
        // W3C trace context, so that the log joins the caller's trace.
        let parent = request.metadata().get("traceparent").and_then(|value| value.to_str().ok());
        let span = tracing::info_span!("call", method, peer, traceparent = parent);
        let deadline = request.extensions().get::<Deadline>().copied();
        let mut record = self.metrics.record(method, span.clone());
        let work = handle(request.into_inner(), deadline).instrument(span);
        let result = match deadline {
            None => work.await,
            Some(Deadline(end)) => {
                let end = end.checked_sub(AHEAD_OF_TONIC).unwrap_or(end);
                let late = |_| Err(Status::deadline_exceeded("the deadline passed before a plan"));
                tokio::time::timeout_at(end.into(), work).await.unwrap_or_else(late)
            }
        };
        record.end(result.as_ref().err());
        result.map(Response::new)
    }
}

#[tonic::async_trait]
impl Optimizer for Service {
    async fn plan(&self, request: Request<PlanRequest>) -> Result<Response<PlanResponse>, Status> {
        self.call("Plan", request, |message, end| self.answer(message, end, Ask::Plan, query::plan))
            .await
    }

    async fn compare(
        &self,
        request: Request<PlanRequest>,
    ) -> Result<Response<CompareResponse>, Status> {
        self.call("Compare", request, |message, end| {
            self.answer(message, end, Ask::Compare, query::compare)
        })
        .await
    }

    async fn audit(
        &self,
        request: Request<PlanRequest>,
    ) -> Result<Response<AuditResponse>, Status> {
        self.call("Audit", request, |message, end| {
            self.answer(message, end, Ask::Audit, query::audit::audit)
        })
        .await
    }

    async fn get_market(
        &self,
        request: Request<GetMarketRequest>,
    ) -> Result<Response<GetMarketResponse>, Status> {
        self.call("GetMarket", request, |message, _| async move {
            let named = Some(&message.region).filter(|region| !region.is_empty());
            let region = named.or(self.solvers.shared.regions.first()).map(String::as_str);
            let markets = self.solvers.markets()?;
            Ok(query::describe_market(&markets, region, message.instance_types)?)
        })
        .await
    }

    type WatchPlanStream = ReceiverStream<Result<PlanResponse, Status>>;

    async fn watch_plan(
        &self,
        request: Request<PlanRequest>,
    ) -> Result<Response<Self::WatchPlanStream>, Status> {
        self.call("WatchPlan", request, |message, deadline| self.watches.open(message, deadline))
            .await
    }
}
