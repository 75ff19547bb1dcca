//! Kubernetes quantities, in exact arithmetic. Fractions round up, as they do in the scheduler.

use spotwright_optimizer::{Bytes, Millicores};

use crate::error::quoted;

/// Why text is no usable quantity. It prints as `"2 cores" is not a quantity; write "2" or "2000m"`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct QuantityError(String);

/// Parses CPU, such as `2`, `0.5` or `250m`.
pub fn parse_cpu(text: &str) -> Result<Millicores, QuantityError> {
    parse(text, 3, r#""2" or "2000m""#).map(Millicores)
}

/// Parses memory or storage, such as `512Mi`, `1G` or `129e6`.
pub fn parse_bytes(text: &str) -> Result<Bytes, QuantityError> {
    parse(text, 0, r#""512Mi" or "2Gi""#).map(Bytes)
}

/// Parses an amount of an extended resource, such as `1` or `2k`, which must be whole.
pub fn parse_count(text: &str) -> Result<u64, QuantityError> {
    let examples = r#""1" or "8""#;
    let count = parse(text, 0, examples)?;
    if parse(text, 3, examples).is_ok_and(|thousandths| thousandths % 1000 != 0) {
        let problem = format!("{} is not a whole number; write {examples}", quoted(text));
        return Err(QuantityError(problem));
    }
    Ok(count)
}

/// The quantity times 10^`scale`.
fn parse(text: &str, scale: i32, examples: &str) -> Result<u64, QuantityError> {
    let refuse = |why: &str| QuantityError(format!("{} {why}; write {examples}", quoted(text)));
    let malformed = || refuse("is not a quantity");
    let signed = text.trim();
    let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
    let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = unsigned.strip_suffix(suffix).ok_or_else(malformed)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return Err(malformed());
    }
    let (twos, tens) = powers(suffix).ok_or_else(malformed)?;

    // Kubernetes keeps nine decimals, so further digits can only round the value up.
    const DECIMALS: usize = 18;
    let fraction = fraction.trim_end_matches('0');
    let kept = fraction.get(..DECIMALS).unwrap_or(fraction);
    let too_large = || refuse("is too large");
    let digits: u128 = format!("0{whole}{kept}").parse().map_err(|_| too_large())?;
    let digits = digits.saturating_add((kept.len() < fraction.len()).into());
    if digits == 0 {
        return Ok(0);
    }
    if signed.starts_with('-') {
        return Err(refuse("is negative"));
    }

    let exponent = tens.saturating_add(scale).saturating_sub(kept.len() as i32);
    let value = digits.checked_mul(1 << twos).ok_or_else(too_large)?;
    let power = 10u128.checked_pow(exponent.unsigned_abs());
    let value = if exponent < 0 {
        Some(power.map_or(1, |power| value.div_ceil(power)))
    } else {
        power.and_then(|power| value.checked_mul(power))
    };
    value.and_then(|v| i64::try_from(v).ok()).map(i64::unsigned_abs).ok_or_else(too_large)
}

/// The powers of two and of ten that a suffix stands for.
fn powers(suffix: &str) -> Option<(u32, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    binary
        .map(|(name, step)| (name, (10 * step, 0)))
        .chain(decimal.map(|(name, step)| (name, (0, 3 * step))))
        .find_map(|(name, powers)| (name == suffix).then_some(powers))
        .or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}
