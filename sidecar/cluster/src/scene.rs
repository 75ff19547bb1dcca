//! What every decision of a round is made from.

use crate::cache::Cache;
use crate::catalog::Catalog;
use crate::learning::History;
use crate::time::Time;

pub(crate) struct Scene<'a> {
    pub cache: &'a Cache,
    pub catalog: &'a Catalog<'a>,
    pub history: &'a History,
    pub now: Time,
}
