//! A bounded queue in front of a fixed number of solver threads.

use std::sync::Arc;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::metrics::GaugeGuard;

/// The most that the requests of one lane's open calls add up to.
const HELD_BYTES: usize = 128 << 20;

pub struct Lane {
    name: &'static str,
    /// One for each job that runs or waits.
    places: Arc<Semaphore>,
    /// One for each job that runs. Handed out in order of arrival.
    solvers: Arc<Semaphore>,
    /// One for each byte of an open request.
    bytes: Arc<Semaphore>,
    queued: Gauge,
    running: Gauge,
}

impl Lane {
    /// The lanes for small and for large jobs.
    pub fn pair(solvers: usize, queue: usize, registry: &mut Registry) -> [Self; 2] {
        let [queued, running] = [(); 2].map(|()| Family::<[(&str, &str); 1], Gauge>::default());
        registry.register("solves_queued", "Calls that wait for a solver", queued.clone());
        registry.register("solves_running", "Calls that are being solved", running.clone());
        ["small", "large"].map(|name| Self {
            name,
            places: Arc::new(Semaphore::new(solvers + queue)),
            solvers: Arc::new(Semaphore::new(solvers)),
            bytes: Arc::new(Semaphore::new(HELD_BYTES)),
            queued: queued.get_or_create(&[("lane", name)]).clone(),
            running: running.get_or_create(&[("lane", name)]).clone(),
        })
    }

    pub fn reserve_bytes(&self, size: usize) -> Result<OwnedSemaphorePermit, Status> {
        let permit = self.bytes.clone().try_acquire_many_owned(size.try_into().unwrap_or(u32::MAX));
        permit.map_err(|_| {
            Status::resource_exhausted("the server holds too many requests; try again later")
        })
    }

    /// Runs `job` off the async threads. Its token is cancelled when the caller drops this future.
    pub async fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce(&CancellationToken) -> T + Send + 'static,
    ) -> Result<T, Status> {
        let full = || format!("the queue for {} plans is full; try again later", self.name);
        let place = self.places.clone().try_acquire_owned();
        let place = place.map_err(|_| Status::resource_exhausted(full()))?;
        let waiting = GaugeGuard::new(&self.queued);
        let solver = self.solvers.clone().acquire_owned().await;
        drop(waiting);

        let abandoned = CancellationToken::new();
        let _cancel_on_drop = abandoned.clone().drop_guard();
        // The thread keeps these until it ends, so that abandoned jobs cannot pile up.
        let held = (place, solver, GaugeGuard::new(&self.running));
        let span = tracing::Span::current();
        let thread = tokio::task::spawn_blocking(move || {
            let _held = held;
            span.in_scope(|| job(&abandoned))
        });
        thread.await.map_err(|error| {
            tracing::error!(%error, "a solve panicked");
            Status::internal("internal error, please report it: the solver panicked")
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures::poll;
    use tonic::Code;

    use super::*;

    fn lanes(queue: usize) -> [Lane; 2] {
        Lane::pair(1, queue, &mut Registry::default())
    }

    #[tokio::test]
    async fn a_panic_is_an_internal_error_and_frees_the_solver() {
        let [lane, _] = lanes(0);
        let status = lane.run::<()>(|_| panic!("a fault in the solver")).await.unwrap_err();
        assert_eq!(status.code(), Code::Internal);
        assert_eq!(lane.run(|_| 7).await.unwrap(), 7);
    }

    #[tokio::test]
    async fn a_full_lane_refuses_while_the_other_serves() {
        let [small, large] = lanes(1);
        let (release, released) = mpsc::channel();
        let mut running = Box::pin(large.run(move |_| released.recv().unwrap()));
        let mut waiting = Box::pin(large.run(|_| 2));
        assert!(poll!(&mut running).is_pending() && poll!(&mut waiting).is_pending());

        assert_eq!(large.run(|_| 3).await.unwrap_err().code(), Code::ResourceExhausted);
        assert_eq!(small.run(|_| 4).await.unwrap(), 4);

        release.send(1).unwrap();
        assert_eq!((running.await.unwrap(), waiting.await.unwrap()), (1, 2));
    }

    #[tokio::test]
    async fn a_caller_that_leaves_cancels_its_job() {
        let [lane, _] = lanes(1);
        let mut endless =
            Box::pin(lane.run(|abandoned| futures::executor::block_on(abandoned.cancelled())));
        assert!(poll!(&mut endless).is_pending());
        drop(endless);
        assert_eq!(lane.run(|_| 7).await.unwrap(), 7);
    }
}
