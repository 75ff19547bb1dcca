//! Whether each SpotPolicy may claim nodes just now, and if not, why.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use spotwright_core::cluster::Pool;
use spotwright_core::time::{self, Time, since, spoken};
use spotwright_optimizer::{Market, label};

use crate::Blocker;
use crate::nodes::context::ReconcileContext;
use crate::nodes::karpenter_check;
use crate::nodes::learning::{History, SetbackKind};
use crate::nodes::policy::{LivePolicy, Settings};

/// How long a setback counts against a NodePool.
const SETBACK_WINDOW: Duration = Duration::from_hours(1);
/// One undone plan may be chance. Three are a setting.
const MOST_UNDONE: usize = 3;
/// A stuck claim stalls Karpenter, which needs a turn of its own before we try again.
const FIRST_STUCK_PAUSE: Duration = Duration::from_mins(1);

/// A policy that can plan.
#[derive(Debug, Clone)]
pub struct ResolvedPolicy {
    pub policy: Arc<LivePolicy>,
    pub settings: Arc<Settings>,
    /// Its NodePools that Karpenter launches from.
    pub pools: Vec<Arc<Pool>>,
    /// Why some of its NodePools are left to Karpenter. Unless it observes anyway, `pools` lacks those.
    pub unmodelled: Option<Blocker>,
    /// Why it only observes.
    pub blocker: Option<Blocker>,
}

impl ResolvedPolicy {
    pub fn provisions(&self) -> bool {
        self.blocker.is_none()
    }

    /// Whether its plans may buy nodes in this NodePool.
    pub fn uses(&self, pool: &str) -> bool {
        self.pools.iter().any(|own| own.name == pool)
    }
}

/// Policies that can plan, those with heavier NodePools first, and policies that cannot.
///
/// `paused` is why the referee stops every action, if it does.
pub fn resolve_policies(
    context: &ReconcileContext,
    paused: Option<&str>,
) -> (Vec<ResolvedPolicy>, Vec<(Arc<LivePolicy>, Blocker)>) {
    let ReconcileContext { cluster, policies, catalog, history, now, .. } = *context;
    let (mut able, mut unable) = (Vec::new(), Vec::new());
    for policy in policies {
        match prerequisites(policy, context) {
            Err(blocker) => unable.push((policy.clone(), blocker)),
            Ok((mut settings, mut pools)) => {
                let overlays = cluster.overlays.clone();
                if !overlays.is_empty() {
                    Arc::make_mut(&mut settings).plan.overlays = overlays;
                }
                let (modelled, unmodelled) = karpenter_check::modelled(&pools);
                let none_is_modelled = modelled.is_empty();
                if !settings.observes && !none_is_modelled {
                    pools = modelled;
                }
                let blocker = (settings.observes)
                    .then(|| Blocker::new(Blocker::OBSERVING, "the mode is Observe"))
                    .or_else(|| unmodelled.clone().filter(|_| none_is_modelled))
                    .or_else(|| karpenter_check::untested(cluster, &pools, &settings))
                    .or_else(|| karpenter_check::reservations(&pools))
                    .or_else(|| karpenter_check::unplanned_limits(&pools))
                    .or_else(|| stale(catalog.market, settings.max_price_age, now))
                    .or_else(|| backing_off(&pools, history, now))
                    .or_else(|| paused.map(|why| Blocker::new("Paused", why)));
                let policy = policy.clone();
                able.push(ResolvedPolicy { policy, settings, pools, unmodelled, blocker });
            }
        }
    }
    able.sort_by_key(|resolved| Reverse(resolved.pools.iter().map(|p| p.plan.weight).max()));
    (able, unable)
}

fn prerequisites(
    policy: &LivePolicy,
    context: &ReconcileContext,
) -> Result<(Arc<Settings>, Vec<Arc<Pool>>), Blocker> {
    let (cluster, market) = (context.cluster, context.catalog.market);
    let settings = policy.settings.clone().map_err(|e| Blocker::new("InvalidSettings", e))?;
    let unread = &cluster.unread;
    if !unread.is_empty() {
        let message = format!("cannot list {} yet; check the CRDs and RBAC", unread.join(", "));
        return Err(Blocker::new("ClusterUnread", message));
    }
    if market.instance_types.is_empty() {
        return Err(Blocker::new("NoMarket", "no market has been loaded yet"));
    }
    let regions = || cluster.nodes.iter().filter_map(|node| node.labels.get(label::REGION));
    if let Some(region) = regions().next().filter(|_| regions().all(|r| *r != market.region)) {
        let message = format!(
            "the nodes are in {region} and the market is that of {}; set --region or --market",
            market.region
        );
        return Err(Blocker::new("WrongRegion", message));
    }
    let (mut pools, mut problems) = (Vec::new(), Vec::new());
    for name in &policy.node_pools {
        let older = |other: &&Arc<LivePolicy>| {
            other.names(name) && (other.created, &other.name) < (policy.created, &policy.name)
        };
        if let Some(other) = context.policies.iter().find(older) {
            let message = format!("NodePool {name} belongs to the older SpotPolicy {}", other.name);
            return Err(Blocker::new("Conflict", message));
        }
        match cluster.node_pools.get(name) {
            None => problems.push(format!("NodePool {name} does not exist")),
            Some(pool) => match &pool.unusable {
                Some(why) => problems.push(format!("NodePool {name} {why}")),
                None => pools.push(pool.clone()),
            },
        }
    }
    if pools.is_empty() {
        return Err(Blocker::new("NoNodePool", problems.join("; ")));
    }
    Ok((settings, pools))
}

fn stale(market: &Market, limit: Option<Duration>, now: Time) -> Option<Blocker> {
    let limit = limit?;
    let source = market.sources.iter().find(|source| source.name == "spot-prices");
    let as_of = source.and_then(|source| source.as_of.as_ref()).or(market.as_of.as_ref());
    let problem = match as_of.and_then(|text| time::parse(text)) {
        _ if source.is_some_and(|source| source.estimated) => "are estimates".into(),
        None => "have no date".into(),
        Some(at) if since(at, now) > limit => {
            format!("date from {}, over {} ago", at.format("%Y-%m-%d %H:%M UTC"), spoken(limit))
        }
        Some(_) => return None,
    };
    let advice = "use a live market, or set provisioning.maxPriceAge to Never";
    Some(Blocker::new("StalePrices", format!("the spot prices {problem}; {advice}")))
}

/// Whether recent setbacks in one of the NodePools call for a pause.
fn backing_off(pools: &[Arc<Pool>], history: &History, now: Time) -> Option<Blocker> {
    pools.iter().find_map(|pool| {
        let recent = |kind| {
            let of_pool = history.setbacks.iter().filter(move |s| {
                (s.kind, &s.node_pool, s.node_pool_generation) == (kind, &pool.name, pool.generation)
            });
            of_pool.map(|s| since(s.at, now)).filter(|age| *age < SETBACK_WINDOW).collect::<Vec<_>>()
        };
        let (undone, stuck) = (recent(SetbackKind::Undone), recent(SetbackKind::Stuck));
        if undone.len() >= MOST_UNDONE {
            let message = format!(
                "Karpenter undid {} plans in NodePool {} within an hour; see the condition Uncontested",
                undone.len(),
                pool.name
            );
            return Some(Blocker::new("UndoneByKarpenter", message));
        }
        let latest = stuck.iter().min()?;
        let pause = FIRST_STUCK_PAUSE.saturating_mul(2u32.saturating_pow(stuck.len() as u32 - 1));
        (*latest < pause).then(|| {
            let message = format!(
                "claims in NodePool {} did not launch, so Karpenter provisions alone for {}",
                pool.name,
                spoken(pause.min(SETBACK_WINDOW))
            );
            Blocker::new("LaunchesStuck", message)
        })
    })
}
