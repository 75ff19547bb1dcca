//! Replies for people: one [`Document`], written as terminal text or as Markdown.

mod change;
mod compare;
mod document;
mod explanation;
mod figures;
mod markdown;
mod market_replay;
mod nodes;
mod plan;
mod sources;
mod summary;
mod text;

pub use self::change::rise;
pub use self::compare::compare;
pub use self::document::Document;
pub use self::figures::{hourly, quantity};
pub use self::market_replay::{Basis, MarketReplay};
pub use self::plan::plan;
pub use self::summary::facts as plan_facts;
