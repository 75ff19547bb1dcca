//! Golden-section search for the weight in (0, 1) with the highest value.

/// The width to which the weight is narrowed, as in the KubePACS paper.
pub const WEIGHT_TOLERANCE: f64 = 0.01;

/// Narrows the interval to `tolerance`, one call of `value` a step. `None` from it ends the search.
///
/// The value is a step function of the weight, so the search can settle on a plateau short of the top.
pub fn golden_section(tolerance: f64, mut value: impl FnMut(f64) -> Option<f64>) -> Option<()> {
    let golden = (5f64.sqrt() - 1.0) / 2.0;
    let (mut low, mut high) = (0.0, 1.0);
    let (mut left, mut right) = (high - golden, golden);
    let (mut at_left, mut at_right) = (value(left)?, value(right)?);
    while high - low > tolerance {
        if at_left >= at_right {
            (high, right, at_right) = (right, left, at_left);
            left = high - golden * (high - low);
            at_left = value(left)?;
        } else {
            (low, left, at_left) = (left, right, at_right);
            right = low + golden * (high - low);
            at_right = value(right)?;
        }
    }
    Some(())
}
