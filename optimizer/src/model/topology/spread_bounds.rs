//! A workload's own spread, as the least and the most of its pods that each domain gets.
//!
//! The rule holds if, for some `level`, every domain ends with between `level` and `level + skew` pods. With
//! `fill(d, l) = min(max(l − count(d), 0), free(d))` the pods that bring domain `d` up to `l`, a level is
//! feasible when `Σ fill(d, level) ≤ pods ≤ Σ fill(d, level + skew)`.

pub(super) struct Domain {
    pub count: u32,
    /// More pods that it could take.
    pub free: u32,
}

/// `(least, most)` by domain, and whether no other level would have allowed other splits.
///
/// With `too_few` domains, skew is measured from 0 whatever they hold. `outer` bounds admit every level's
/// splits, and so some that break the rule.
pub(super) fn spread_bounds(
    domains: &[Domain],
    pods: u32,
    (skew, too_few): (u32, bool),
    outer: bool,
) -> (Vec<(u32, u32)>, bool) {
    let fill = |domain: &Domain, level: u64| {
        level.saturating_sub(domain.count.into()).min(domain.free.into())
    };
    let total = |level: u64| domains.iter().map(|domain| fill(domain, level)).sum::<u64>();
    let least =
        |of: fn(&Domain) -> u64| domains.iter().map(of).min().filter(|_| !too_few).unwrap_or(0);
    let (pods, skew, floor) =
        (u64::from(pods), u64::from(skew), least(|domain| domain.count.into()));
    let ceiling =
        least(|domain| u64::from(domain.count) + u64::from(domain.free)).min(floor + pods);

    let highest = first(floor, ceiling + 1, |level| total(level) > pods) - 1;
    let lowest = first(floor, highest, |level| total(level + skew) >= pods);
    let is_slack = domains.iter().all(|domain| u64::from(domain.count) + pods <= floor + skew);
    // The middle level leaves the most freedom, and with a skew of 1 loses none.
    let level = if is_slack { floor } else { (lowest + highest).div_ceil(2) };
    let is_exact = is_slack || lowest == highest || skew == 1;
    let (low, high) = if outer && !is_exact { (lowest, highest) } else { (level, level) };
    let bounds =
        domains.iter().map(|domain| (fill(domain, low) as u32, fill(domain, high + skew) as u32));
    (bounds.collect(), is_exact)
}

/// The first of `low..high` for which the rising `test` holds, or `high`.
fn first(mut low: u64, mut high: u64, test: impl Fn(u64) -> bool) -> u64 {
    while low < high {
        let middle = low.midpoint(high);
        if test(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low
}
