//! The risk agent's flags.

use std::path::PathBuf;
use std::time::Duration;

use prometheus_client::registry::Registry;
use spotwright_control::risk::Thresholds;
use spotwright_controllers::risk::{Agent, Config};

use super::Context;
use crate::failure::Failure;
use crate::flags::duration;

/// Flags of `serve`.
#[derive(Debug, clap::Args)]
#[group(id = "risk_agent", requires = "risk")]
pub struct Args {
    /// Assess each pod's risk of failure; needs --cluster [default when given: observe]
    #[arg(long, value_name = "MODE", num_args = 0..=1, default_missing_value = "observe")]
    risk: Option<Mode>,
    /// A model of `risk train` or of XGBoost, read again when it changes [default: published and learned interruptions]
    #[arg(long, value_name = "FILE")]
    risk_model: Option<PathBuf>,
    /// The model's horizon to act on [default: its longest]
    #[arg(long, value_name = "DURATION", value_parser = duration, requires = "risk_model")]
    risk_horizon: Option<Duration>,
    /// Keep up to 60 MiB of features and outcomes in this folder, to train on
    #[arg(long, value_name = "FOLDER")]
    risk_records: Option<PathBuf>,
    /// The risk from which a Deployment gets one more replica, or `never`
    #[arg(long, value_name = "RISK", default_value = "0.83", value_parser = threshold)]
    risk_replicate_at: Threshold,
    /// The risk from which a pod is moved to a safer node, or `never`
    #[arg(long, value_name = "RISK", default_value = "0.7", value_parser = threshold)]
    risk_migrate_at: Threshold,
    /// The risk from which a pod's CPU limit is halved, or `never`
    #[arg(long, value_name = "RISK", default_value = "0.5", value_parser = threshold)]
    risk_throttle_at: Threshold,
    /// How far under its threshold the risk must fall for an action to be undone
    #[arg(long, value_name = "RISK", default_value = "0.1", value_parser = probability)]
    risk_margin: f64,
    /// The longest that an action stays in force
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = duration)]
    risk_hold: Duration,
    /// How often to assess the pods, from 1s to 2m
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = duration)]
    risk_interval: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Mode {
    /// Record and propose, and change nothing
    Observe,
    /// Also advise plans and placement, and act on the pods that allow it
    Act,
}

/// `None` is never. clap would take a bare `Option` for a flag that may be left out.
#[derive(Debug, Clone, Copy)]
struct Threshold(Option<f64>);

fn threshold(text: &str) -> Result<Threshold, &'static str> {
    if text.eq_ignore_ascii_case("never") {
        return Ok(Threshold(None));
    }
    probability(text).map(|risk| Threshold(Some(risk)))
}

fn probability(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number| 0.0 < *number && *number <= 1.0);
    number.ok_or("write a number above 0 and up to 1, such as 0.7")
}

impl Args {
    fn thresholds(&self) -> Result<Thresholds, Failure> {
        let all =
            [self.risk_replicate_at, self.risk_migrate_at, self.risk_throttle_at].map(|t| t.0);
        if all.iter().flatten().any(|threshold| *threshold <= self.risk_margin) {
            return Err(Failure::input(
                "--risk-margin must be under every threshold, or no risk is low enough to undo an action",
            ));
        }
        let [replicate, migrate, throttle] = all;
        let (margin, hold) = (self.risk_margin, self.risk_hold);
        Ok(Thresholds { replicate, migrate, throttle, margin, hold })
    }
}

/// With `--risk`, spawns the agent on `shared.tasks`.
pub(super) fn start(
    args: &Args,
    context: Context<'_>,
    registry: &mut Registry,
) -> Result<(), Failure> {
    let Context { cluster, prometheus, shared } = context;
    let Some(mode) = args.risk else { return Ok(()) };
    let thresholds = args.thresholds()?;
    // Records need a round soon after every five minutes.
    if !(Duration::from_secs(1)..=Duration::from_mins(2)).contains(&args.risk_interval) {
        return Err(Failure::input("--risk-interval must be from 1s to 2m"));
    }
    let cluster = cluster.ok_or_else(|| Failure::input("--risk needs --cluster"))?;
    let config = Config {
        acts: mode == Mode::Act,
        thresholds,
        interval: args.risk_interval,
        model: args.risk_model.clone(),
        horizon: args.risk_horizon,
        records: args.risk_records.clone(),
        prometheus: prometheus.cloned(),
    };
    let agent = Agent::new(config, cluster, shared.state.clone(), registry);
    shared.tasks.spawn(agent.run(shared.shutdown.clone().cancelled_owned()));
    Ok(())
}
