//! The latest plans and audits, each under an id. So a question, a download or a link is about the very answer that
//! someone saw. They are in memory only, and the one that was used least lately goes first.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use itertools::Itertools;
use parking_lot::Mutex;
use prost::Message;
use serde::Deserialize;
use serde_json::{Value, json};
use spotwright_control::nodes::view::PostedPlan;
use spotwright_optimizer::{Market, Plan};
use spotwright_proto::v1::PlanRequest;

use super::{Dashboard, Problem};

const MOST_ANSWERS: usize = 200;
/// A small part of the memory that the chart gives a replica.
const MOST_BYTES: usize = 48 << 20;
/// An estimate of a market's memory for each type, with its labels and offerings.
const TYPE_BYTES: usize = 4 << 10;

pub struct Kept {
    id: String,
    /// What the page was sent, as JSON. Text takes a fraction of a tree's memory.
    view: String,
    pub subject: Subject,
}

#[expect(clippy::large_enum_variant, reason = "there are few, each behind an Arc")]
pub enum Subject {
    Posted(Arc<PostedPlan>),
    WhatIf {
        request: PlanRequest,
        market: Arc<Market>,
        plan: Plan,
    },
    /// The dump is not kept. For the example, this has the version of its prices.
    Audit {
        example: Option<String>,
    },
}

/// The most lately used first.
#[derive(Clone, Default)]
pub struct Answers(Arc<Mutex<VecDeque<Arc<Kept>>>>);

impl Kept {
    /// With its `id`.
    pub fn view(&self) -> Value {
        let mut view: Value = serde_json::from_str(&self.view).unwrap_or_default();
        view["id"] = json!(self.id);
        view
    }

    fn market(&self) -> Option<&Market> {
        match &self.subject {
            Subject::Posted(posted) => Some(&posted.market),
            Subject::WhatIf { market, .. } => Some(market),
            Subject::Audit { .. } => None,
        }
    }

    /// An estimate, which takes a plan to be as large as its view.
    fn bytes(&self) -> usize {
        match &self.subject {
            Subject::WhatIf { request, .. } => 2 * self.view.len() + request.encoded_len(),
            _ => 2 * self.view.len(),
        }
    }
}

impl Answers {
    /// `view` must be an object. The newest answer stays, however large it is.
    pub fn keep(&self, view: Value, subject: Subject) -> Arc<Kept> {
        let id = format!("{:016x}", RandomState::new().hash_one(0));
        let kept = Arc::new(Kept { id, view: view.to_string(), subject });
        let mut all = self.0.lock();
        all.push_front(kept.clone());
        all.truncate(MOST_ANSWERS);
        while all.len() > 1 && bytes(&all) > MOST_BYTES {
            all.pop_back();
        }
        kept
    }

    pub fn find(&self, is_it: impl Fn(&Kept) -> bool) -> Option<Arc<Kept>> {
        let mut all = self.0.lock();
        let at = all.iter().position(|kept| is_it(kept))?;
        let kept = all.remove(at)?;
        all.push_front(kept.clone());
        Some(kept)
    }

    pub(super) fn get(&self, id: &str) -> Result<Arc<Kept>, Problem> {
        let gone = "this server no longer holds it: it has restarted, is another replica, or has made room for newer ones";
        self.find(|kept| kept.id == id).ok_or_else(|| Problem(StatusCode::GONE, gone.into()))
    }
}

/// A market that several answers share counts once.
fn bytes(all: &VecDeque<Arc<Kept>>) -> usize {
    let markets = all.iter().filter_map(|kept| kept.market());
    let markets = markets.unique_by(|market| std::ptr::from_ref(*market));
    let markets = markets.map(|market| market.instance_types.len() * TYPE_BYTES);
    all.iter().map(|kept| kept.bytes()).chain(markets).sum()
}

#[derive(Deserialize)]
pub struct Choice {
    id: String,
}

/// An answer as it was first sent. A what-if comes with its `request`.
pub async fn view(
    State(dashboard): State<Dashboard>,
    Query(Choice { id }): Query<Choice>,
) -> Result<Json<Value>, Problem> {
    let kept = dashboard.answers.get(&id)?;
    let mut view = kept.view();
    if let Subject::WhatIf { request, .. } = &kept.subject {
        view["request"] = json!(request);
    }
    Ok(Json(view))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(answers: &Answers, bytes: usize) -> String {
        answers
            .keep(json!({"text": "x".repeat(bytes)}), Subject::Audit { example: None })
            .id
            .clone()
    }

    #[test]
    fn an_answer_in_use_outlasts_one_that_is_not() {
        let answers = Answers::default();
        let [used, unused] = [1, 1].map(|bytes| keep(&answers, bytes));
        for _ in 0..MOST_ANSWERS {
            keep(&answers, 1);
            assert_eq!(answers.get(&used).unwrap().view(), json!({"id": used, "text": "x"}));
        }
        assert!(answers.get(&unused).is_err());
    }

    #[test]
    fn an_answer_over_the_limit_is_kept_alone() {
        let answers = Answers::default();
        let [small, large] = [1, MOST_BYTES / 2].map(|bytes| keep(&answers, bytes));
        assert!(answers.get(&small).is_err() && answers.get(&large).is_ok());
    }
}
