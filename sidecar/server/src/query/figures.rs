//! Numbers as people read them.

use spotwright_optimizer::{Bytes, Millicores, UsdPerHour};
use spotwright_proto::v1::{Demand, MarketSummary, PlanResponse, Totals};

use crate::markets::day;

/// A change below this would print as 0.0%.
pub const NEGLIGIBLE: f64 = 0.0005;

/// An hourly amount. Small nodes cost fractions of a cent.
pub fn hourly(usd: f64) -> String {
    dollars(usd, if usd.abs() < 10.0 { 4 } else { 2 })
}

/// An hourly amount over a month.
pub fn monthly(usd_per_hour: f64) -> String {
    let usd = UsdPerHour(usd_per_hour).monthly();
    dollars(usd, if usd.abs() < 1000.0 { 2 } else { 0 })
}

pub fn hourly_and_monthly(usd: f64) -> String {
    format!("{} an hour, {} a month", hourly(usd), monthly(usd))
}

/// `amount` with a plus sign, unless it has a minus or is zero.
pub fn signed(amount: String) -> String {
    let zero = !amount.chars().any(|c| ('1'..='9').contains(&c));
    if zero || amount.starts_with('-') { amount } else { format!("+{amount}") }
}

/// A share: 0.1 is 10.0%.
pub fn percent(share: f64) -> String {
    format!("{}%", grouped(share * 100.0, 1))
}

/// The relative change from `base` to `value`, if there is a base.
pub fn ratio(value: f64, base: f64) -> Option<f64> {
    (base > 0.0).then(|| value / base - 1.0)
}

/// That change with its sign, or nothing.
pub fn against(value: f64, base: f64) -> String {
    ratio(value, base).map(|change| signed(percent(change))).unwrap_or_default()
}

/// Such as "4.0% more", "4.0% less" or "the same".
pub fn more_or_less(change: f64) -> String {
    if change.abs() < NEGLIGIBLE {
        return "the same".into();
    }
    format!("{} {}", percent(change.abs()), if change > 0.0 { "more" } else { "less" })
}

pub fn whole(count: impl Into<u64>) -> String {
    grouped(count.into() as f64, 0)
}

/// Such as "1 node" or "1,200 nodes".
pub fn quantity(count: impl Into<u64>, noun: &str) -> String {
    let count = count.into();
    format!("{} {noun}{}", whole(count), if count == 1 { "" } else { "s" })
}

/// Marks a figure that is not measured.
pub fn marked(figure: String, assumed: bool) -> String {
    if assumed { format!("~{figure}") } else { figure }
}

/// With a fraction only while that matters.
pub fn amount(value: f64) -> String {
    trimmed(value, if value < 100.0 { 2 } else { 0 })
}

/// Such as "12 pods, 1.57 vCPUs, 1.34 GiB".
pub fn demand(demand: &Demand) -> String {
    let mut text = format!(
        "{}, {} vCPUs, {} GiB",
        quantity(demand.pods, "pod"),
        amount(Millicores(demand.cpu_millis).vcpus()),
        amount(Bytes(demand.memory_bytes).gib())
    );
    if demand.gpus > 0 {
        text += &format!(", {}", quantity(demand.gpus, "GPU"));
    }
    text
}

/// Such as "estimated prices of 2026-02-21".
pub fn prices(market: Option<&MarketSummary>) -> String {
    let kind = if market.is_some_and(|m| m.estimated) { "estimated prices" } else { "prices" };
    match market.map(|market| day(&market.as_of)).filter(|day| !day.is_empty()) {
        Some(day) => format!("{kind} of {day}"),
        None => format!("undated {kind}"),
    }
}

/// What is paid an hour: the new nodes, and the unused part of commitments.
pub fn bill(totals: &Totals) -> f64 {
    totals.hourly_cost_usd + totals.unused_commitment_usd
}

pub fn unplaced_pods(plan: &PlanResponse) -> u64 {
    plan.unplaced.iter().map(|pods| u64::from(pods.count)).sum()
}

/// The work to judge a plan by: that of its GPUs if it has any, since they are most of its bill.
pub fn main_work(totals: &Totals) -> f64 {
    if totals.gpu_work > 0.0 { totals.gpu_work } else { totals.work }
}

/// With up to `decimals` decimals and no trailing zeros.
pub fn trimmed(value: f64, decimals: usize) -> String {
    let text = grouped(value, decimals);
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
}

fn dollars(usd: f64, decimals: usize) -> String {
    let text = grouped(usd, decimals);
    text.strip_prefix('-').map_or_else(|| format!("${text}"), |amount| format!("-${amount}"))
}

fn grouped(value: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", value.abs());
    let whole = digits.find('.').unwrap_or(digits.len());
    let negative = value < 0.0 && digits.chars().any(|c| !matches!(c, '0' | '.'));
    let mut text = String::from(if negative { "-" } else { "" });
    for (at, digit) in digits.char_indices() {
        if at > 0 && at < whole && (whole - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_keeps_the_digits_that_matter() {
        assert_eq!(hourly_and_monthly(0.03741), "$0.0374 an hour, $27.31 a month");
        assert_eq!(hourly_and_monthly(1500.0), "$1,500.00 an hour, $1,095,000 a month");
        assert_eq!(hourly(-0.5), "-$0.5000");
    }

    #[test]
    fn a_change_that_rounds_to_zero_has_no_sign() {
        assert_eq!(against(0.99999, 1.0), "0.0%");
        assert_eq!(against(1.1, 1.0), "+10.0%");
        assert_eq!(against(0.9, 1.0), "-10.0%");
        assert_eq!(against(1.0, 0.0), "");
    }
}
