//! The flags that a policy file can also set. None has a default here, so that the file's value can show through.

use spotwright_proto::v1::Settings;

#[derive(Debug, clap::Args)]
#[group(id = "settings")]
#[command(next_help_heading = "Policy (each flag wins over --policy)")]
pub struct Args {
    /// What to optimise. `auto` is the most work per dollar for elastic pods and the lowest bill for the rest; `work` needs --budget [default: auto]
    #[arg(long, value_parser = ["auto", "work-per-dollar", "cost", "work"], ignore_case = true)]
    objective: Option<String>,
    /// The most that new nodes may cost an hour
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<f64>,
    /// The most that the plan may cost over the cheapest one
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    max_premium: Option<f64>,
    /// Discount work by W times the monthly interruption risk [default: 1]
    #[arg(long, value_name = "W")]
    availability_weight: Option<f64>,
    /// The largest share of the pods in one spot pool; 1 is no limit [default: a third once the pods request over 16 vCPUs, unless that takes on-demand nodes or leaves pods out]
    #[arg(long, value_name = "F")]
    max_pool_share: Option<f64>,
    /// Let no spot node hold every replica of a workload [default: true, unless that takes on-demand nodes or leaves pods out]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    spread_replicas: Option<bool>,
    /// New nodes per pool that has no placement score [default: 10]
    #[arg(long, value_name = "N")]
    unknown_cap: Option<i32>,
    /// Architecture for pods and NodePools with no rule of their own; repeatable [default: amd64]
    #[arg(long, value_parser = ["amd64", "arm64"], ignore_case = true, value_delimiter = ',')]
    arch: Vec<String>,
    /// Only instance types that match, such as 'c7*'; repeatable
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    include: Vec<String>,
    /// No instance types that match; repeatable
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Which replica count to plan for [default: manifest]
    #[arg(long, value_parser = ["manifest", "hpa-min", "hpa-max"], ignore_case = true)]
    replicas: Option<String>,
    /// Hourly charge per node, such as its root disk and licences [default: 0]
    #[arg(long, value_name = "USD", value_parser = dollars)]
    node_cost: Option<f64>,
    /// Capacity that may be bought; repeatable [default: both]
    #[arg(long, value_name = "TYPE", value_parser = ["spot", "on-demand"], ignore_case = true, value_delimiter = ',')]
    capacity_type: Vec<String>,
    /// Karpenter's allocatable, or raw vCPUs and memory with no pod limit [default: karpenter]
    #[arg(long, value_parser = ["karpenter", "none"], ignore_case = true)]
    overhead: Option<String>,
    /// The root volume where no node class gives one, such as 100Gi [default: 20Gi on AWS]
    #[arg(long, value_name = "SIZE")]
    disk: Option<String>,
    /// Allow types that cannot sustain their benchmark score, such as t3
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    allow_burstable: Option<bool>,
    /// As the annotation spotwright.io/prefer, for pods that have none [default: cpu]
    #[arg(long, value_name = "WEIGHTS")]
    prefer: Option<String>,
}

impl Args {
    pub fn message(&self) -> Settings {
        let trimmed = |patterns: &[String]| patterns.iter().map(|p| p.trim().to_owned()).collect();
        Settings {
            objective: self.objective.clone(),
            budget_usd: self.budget,
            max_premium_percent: self.max_premium,
            availability_weight: self.availability_weight,
            max_pool_share: self.max_pool_share,
            spread_replicas: self.spread_replicas,
            unknown_cap: self.unknown_cap,
            architectures: self.arch.clone(),
            include: trimmed(&self.include),
            exclude: trimmed(&self.exclude),
            replicas: self.replicas.clone(),
            node_cost_usd: self.node_cost,
            capacity_types: self.capacity_type.clone(),
            overhead: self.overhead.clone(),
            allow_burstable: self.allow_burstable,
            prefer: self.prefer.clone(),
            disk: self.disk.clone(),
        }
    }
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    amount(text.strip_prefix('$').unwrap_or(text)).ok_or("write dollars an hour, such as 2.50")
}

pub fn monthly_dollars(text: &str) -> Result<f64, &'static str> {
    dollars(text).or(Err("write dollars a month, such as 250"))
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    amount(text.strip_suffix('%').unwrap_or(text)).ok_or("write a percentage from 0 up, such as 5")
}

fn amount(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0)
}
