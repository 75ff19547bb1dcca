use std::sync::Mutex;

use futures::future::BoxFuture;

use super::*;
use crate::live::samples::{REGION, hour, market, plan};

#[derive(Default)]
struct Memory {
    text: Mutex<Option<String>>,
    full: bool,
    follower: bool,
}

impl LedgerStore for Memory {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>, String>> {
        Box::pin(async { Ok(self.text.lock().unwrap().clone()) })
    }

    fn save(&self, text: String) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            if self.full {
                return Err("no space left on device".into());
            }
            *self.text.lock().unwrap() = Some(text);
            Ok(())
        })
    }

    fn is_leader(&self) -> bool {
        !self.follower
    }
}

/// Forty types, `t0.large` the cheapest. Each round starts from the store, as after a restart.
struct Account {
    store: Memory,
    budget: u32,
    pace: Pace,
    answer: fn(&Configuration) -> Result<Scores, Failure>,
    ledger: Ledger,
    outcome: Result<(), Failure>,
}

fn supplies_20(asked: &Configuration) -> Result<Scores, Failure> {
    Ok([(ZoneId("az1".into()), if asked.nodes <= 20 { 3 } else { 1 })].into())
}

impl Account {
    fn new(budget: u32, pace: Pace) -> Self {
        let (store, ledger) = Default::default();
        Self { store, budget, pace, answer: supplies_20, ledger, outcome: Ok(()) }
    }

    /// What was asked, as `type×nodes`.
    async fn round(&mut self, at: i64, planned: &[(&str, u32, u32)]) -> Vec<String> {
        let names: Vec<_> = (0..40).map(|n| (format!("t{n}.large"), f64::from(n + 1))).collect();
        let market = market(&names.iter().map(|(n, p)| (n.as_str(), *p)).collect::<Vec<_>>());
        let asked = Mutex::new(Vec::new());
        let round = Round {
            store: &self.store,
            budget: self.budget,
            pace: self.pace,
            markets: &[market],
            clock: &|| hour(at),
            ask: |next: Configuration| {
                let stored = self.store.text.lock().unwrap().clone().unwrap();
                assert!(Ledger::parse(&stored).unwrap().entry_mut(&next).is_some(), "not charged");
                asked.lock().unwrap().push(format!("{}×{}", next.instance_type, next.nodes));
                std::future::ready((self.answer)(&next))
            },
        };
        let mut ledger = Ledger::default();
        let plans = PoolUsage::of(REGION, &plan(planned), &[], hour(at));
        self.outcome = round.run(&mut ledger, plans).await;
        self.ledger = ledger;
        asked.into_inner().unwrap()
    }

    fn cap(&self, name: &str, at: i64) -> Option<u32> {
        CapBounds::of(&self.ledger.of_type(REGION, name), &ZoneId("az1".into()), hour(at)).cap(None)
    }
}

#[tokio::test]
async fn with_no_plans_starts_on_the_best_pool_and_keeps_most_of_the_budget() {
    let mut account = Account::new(8, Pace::Spread);
    assert_eq!(account.round(0, &[]).await, ["t0.large×10", "t0.large×50"]);
    assert!(account.round(0, &[]).await.is_empty());
}

#[tokio::test]
async fn spends_on_the_pool_that_plans_rest_on_most() {
    let mut account = Account::new(2, Pace::AtOnce);
    let planned = [("t7.large", 1, 10), ("t30.large", 4, 10)];
    assert_eq!(account.round(0, &planned).await, ["t30.large×5", "t7.large×1"]);
}

#[tokio::test]
async fn closes_in_on_what_a_capped_pool_can_supply() {
    let mut account = Account::new(12, Pace::AtOnce);
    account.round(0, &[("t9.large", 10, 10), ("t8.large", 1, 10), ("t7.large", 50, 60)]).await;
    assert_eq!(account.cap("t9.large", 0), Some(20));
    assert_eq!(account.ledger.of_type(REGION, "t9.large").len(), 5);
}

#[tokio::test]
async fn a_restart_refreshes_for_free_and_spends_again_only_after_a_day() {
    let mut account = Account::new(5, Pace::AtOnce);
    assert_eq!(account.round(0, &[]).await.len(), 5);
    assert!(account.round(0, &[]).await.is_empty());
    for at in [12, 24] {
        assert_eq!(account.round(at, &[]).await.len(), 5);
        assert_eq!(account.ledger.entries.len(), 5);
    }
    account.round(25, &[]).await;
    assert_eq!(account.ledger.entries.len(), 10);
}

#[tokio::test]
async fn a_configuration_unused_for_a_day_is_charged_again() {
    let mut account = Account::new(3, Pace::AtOnce);
    account.round(0, &[]).await;
    account.budget = 1;
    assert_eq!(account.round(30, &[]).await, ["t0.large×10"]);
}

#[tokio::test]
async fn a_failing_call_is_charged_once_however_often_it_is_tried() {
    let mut account = Account::new(5, Pace::AtOnce);
    account.answer = |_| Err(Failure::TimedOut);
    for at in 0..4 {
        assert_eq!(account.round(at, &[]).await, ["t0.large×10"]);
    }
    assert_eq!((account.ledger.entries.len(), account.outcome), (1, Err(Failure::TimedOut)));
}

#[tokio::test]
async fn a_refusal_pauses_spending_and_is_not_a_low_score() {
    let mut account = Account::new(5, Pace::AtOnce);
    account.answer = |_| Err(Failure::ScoreQuota);
    assert_eq!(account.round(0, &[]).await.len(), 1);
    assert_eq!(account.cap("t0.large", 0), None);
    account.answer = supplies_20;
    assert!(account.round(0, &[]).await.is_empty());
    assert_eq!(account.round(1, &[]).await.len(), 5);
}

#[tokio::test]
async fn asks_about_fewer_nodes_once_the_account_limit_is_known() {
    let mut account = Account::new(3, Pace::AtOnce);
    account.answer = |c| if c.nodes > 5 { Err(Failure::TargetCapacity) } else { supplies_20(c) };
    assert_eq!(account.round(0, &[]).await, ["t0.large×10", "t0.large×5", "t1.large×5"]);
}

#[tokio::test]
async fn an_empty_answer_leaves_the_last_scores() {
    let mut account = Account::new(1, Pace::AtOnce);
    account.round(0, &[]).await;
    account.answer = |_| Ok(Scores::new());
    assert_eq!(account.round(2, &[]).await.len(), 1);
    assert_eq!(account.cap("t0.large", 2), Some(10));
}

#[tokio::test]
async fn a_follower_reads_the_scores_and_asks_for_none() {
    let mut account = Account::new(1, Pace::AtOnce);
    account.round(0, &[]).await;
    (account.store.follower, account.budget) = (true, 20);
    assert!(account.round(2, &[("t5.large", 3, 10)]).await.is_empty());
    assert_eq!(account.cap("t0.large", 2), Some(10));
}

#[tokio::test]
async fn nothing_is_spent_that_cannot_be_written_down() {
    let mut account = Account::new(5, Pace::AtOnce);
    account.store.full = true;
    assert!(account.round(0, &[]).await.is_empty());
    assert!(account.outcome.unwrap_err().to_string().contains("no space left"));
}

#[tokio::test]
async fn a_corrupt_ledger_counts_as_a_spent_day() {
    let mut account = Account::new(5, Pace::AtOnce);
    *account.store.text.lock().unwrap() = Some("{\"vers".into());
    for at in [0, 24] {
        assert!(account.round(at, &[]).await.is_empty());
    }
    assert_eq!(account.round(25, &[]).await.len(), 5);
}

#[tokio::test]
async fn a_later_release_s_ledger_is_left_alone() {
    let mut account = Account::new(5, Pace::AtOnce);
    *account.store.text.lock().unwrap() = Some(r#"{"version":2}"#.into());
    assert!(account.round(0, &[]).await.is_empty());
    assert_eq!(account.store.text.lock().unwrap().as_deref(), Some(r#"{"version":2}"#));
}
