//! Measures PredictiveScalers with a real API server and Prometheus, and prints Markdown tables. Not part of CI.
//!
//! ```text
//! cargo run -p spotwright-tests --example scaler -- join
//! cargo run -p spotwright-tests --example scaler -- thousand
//! ```

mod join;
mod thousand;

use std::env;
use std::process::ExitCode;

use spotwright_tests::cluster::{Chart, ControlPlane, Prometheus};
use spotwright_tests::{Server, flag, small_offers};

fn main() -> ExitCode {
    match env::args().nth(1).as_deref() {
        Some("join") => join::run(),
        Some("thousand") => thousand::run(),
        _ => {
            eprintln!("usage: scaler join | thousand");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

/// Installs the chart and starts a replica that runs scalers.
fn serve(cluster: &ControlPlane, prometheus: &Prometheus) -> Server {
    Chart::install(
        cluster,
        &["scaling.enabled=true", &format!("prometheus.url={}", prometheus.url())],
    );
    cluster
        .serve("spotwright-0", &["--scaling", &prometheus.flag(), &flag("market", small_offers())])
}
