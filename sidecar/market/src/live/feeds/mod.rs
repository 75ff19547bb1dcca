//! The sources that answer in JSON.

pub(crate) mod price_list;
pub(crate) mod public_prices;
pub(crate) mod spot_advisor;
pub(crate) mod spotlake;

use crate::live::Failure;

/// Gives the place and not serde's message, which quotes the input.
fn not_the_feed(error: &serde_json::Error) -> Failure {
    let (line, column) = (error.line(), error.column());
    let state = if error.is_eof() { "cut off" } else { "not the feed's JSON" };
    Failure::Unusable(format!("it is {state}, at line {line} column {column}"))
}
