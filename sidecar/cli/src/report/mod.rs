//! Replies for people: one [`Document`], written as terminal text, as Markdown or as HTML.

mod audit;
mod change;
mod compare;
pub mod document;
mod explanation;
mod html;
mod markdown;
mod nodes;
mod plan;
mod sources;
mod text;
mod warnings;

pub use self::audit::audit;
pub(crate) use self::change::rise;
pub use self::compare::compare;
pub use self::document::Document;
pub use self::plan::plan;
pub(crate) use self::sources::age;
