//! The forecasters and the scaling decision, through their public interface.

mod bad_input;
mod decisions;
mod forecasts;
mod stored;
mod workload;
