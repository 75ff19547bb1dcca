//! The signals that ask a long-running command to end.

#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Failure;

/// Listens at once, so that a signal during start-up also ends in an orderly way.
#[cfg(unix)]
pub fn stop() -> Result<impl Future<Output = ()>, Failure> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Failure::failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Failure::failed)?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop() -> Result<impl Future<Output = ()>, Failure> {
    let mut interrupt = tokio::signal::windows::ctrl_c().map_err(Failure::failed)?;
    Ok(async move {
        interrupt.recv().await;
    })
}

/// Also when the terminal closes, which must not leave an experiment's nodes running.
#[cfg(unix)]
pub fn stop_or_hang_up() -> Result<impl Future<Output = ()>, Failure> {
    let stopped = stop()?;
    let mut hang_up = signal(SignalKind::hangup()).map_err(Failure::failed)?;
    Ok(async move {
        tokio::select! {
            () = stopped => {}
            _ = hang_up.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn stop_or_hang_up() -> Result<impl Future<Output = ()>, Failure> {
    stop()
}
