//! The async runtime, started only by commands that use the network.

use crate::failure::Failure;

/// Runs `task` to its end. Blocking work that is still under way then does not hold up the exit.
pub fn block_on<T>(task: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    /// Async threads only wait on sockets, so more would cost memory and gain nothing.
    const THREADS: usize = 2;
    /// As the main thread has, so that whatever plans in a terminal also plans in a server.
    const STACK_BYTES: usize = 8 << 20;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(THREADS)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(|error| Failure::failed(format!("cannot start threads: {error}")))?;
    let result = runtime.block_on(task);
    runtime.shutdown_background();
    result
}
