//! Audits of a pasted dump, and of the example.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use itertools::Itertools;
use serde_json::{Value, json};
use spotwright_benchmarks_data::REGION;
use spotwright_core::Catalog;
use spotwright_core::cluster::StateNode;
use spotwright_proto::v1::{AuditedNode, PlanRequest};

use super::fleet::{Fate, Fleet, Node};
use super::kept::{Kept, Subject};
use super::prices::Prices;
use super::{Dashboard, Problem};
use crate::failure::Failure;
use crate::markets;
use crate::query::figures::monthly;
use crate::query::{self, Answer, Question, Stop};
use crate::server::Ask;
use crate::shared::Markets;

pub async fn audit(
    State(dashboard): State<Dashboard>,
    Json(request): Json<PlanRequest>,
) -> Result<Json<Value>, Problem> {
    let markets = dashboard.solvers.markets()?;
    run(&dashboard, request, &markets, None).await
}

/// It is solved once for each version of the prices: the server's if it has the example's region, or else the bundled ones.
pub async fn example(State(dashboard): State<Dashboard>) -> Result<Json<Value>, Problem> {
    let mut markets = dashboard.solvers.markets()?;
    if !markets.contains_key(REGION) {
        markets = Arc::new(markets::load(None, &[])?);
    }
    let version = Some(Prices::of(markets::choose(&markets, Some(REGION))?).version);
    let is_it =
        |kept: &Kept| matches!(&kept.subject, Subject::Audit { example } if *example == version);
    if let Some(kept) = dashboard.answers.find(is_it) {
        return Ok(Json(kept.view()));
    }
    let request = PlanRequest { manifests: query::audit::EXAMPLE.into(), ..PlanRequest::default() };
    run(&dashboard, request, &markets, version).await
}

async fn run(
    Dashboard { solvers, answers, .. }: &Dashboard,
    request: PlanRequest,
    markets: &Arc<Markets>,
    example: Option<String>,
) -> Result<Json<Value>, Problem> {
    let accepted = solvers.accept(request, Ask::Audit).await?;
    let mut view = solvers.solve(markets, &accepted, None, with_fleet).await?.reply;
    view["example"] = json!(example.is_some());
    Ok(Json(answers.keep(view, Subject::Audit { example }).view()))
}

fn with_fleet(
    markets: &Markets,
    question: &Question,
    stop: Stop,
) -> Result<Answer<Value>, Failure> {
    let Answer { reply, region, plan } = query::audit::audit(markets, question, stop)?;
    let market = markets::choose(markets, Some(&region))?;
    let mut prices = Prices::of(market);
    prices.zones = question.request.zones(market);
    let catalog = Catalog::new(market).with_zones(&prices.zones);
    let dumped = question.dump.iter().flat_map(|dump| &dump.fleet);
    let states: Vec<_> = dumped
        .map(|state| StateNode { offering: catalog.key_of(&state.labels), ..state.clone() })
        .collect();

    let savings: HashMap<_, _> =
        reply.changes.iter().map(|change| (&change.node, change.hourly_saving_usd)).collect();
    let blocked = reply.blocked.iter().map(|row| (&row.node, row.reason.clone())).into_group_map();
    let node = |(state, audited): (&StateNode, &AuditedNode)| {
        let (fate, reasons) = match (savings.get(&state.name), blocked.get(&state.name)) {
            (Some(usd), _) if *usd > 0.0 => {
                let why = format!("its pods fit elsewhere for {} a month less", monthly(*usd));
                (Fate::Replaceable, vec![why])
            }
            (Some(_), _) => (Fate::Replaceable, vec!["moving its pods lets other nodes go".into()]),
            (None, Some(reasons)) => (Fate::Blocked, reasons.iter().unique().cloned().collect()),
            _ if audited.hourly_price_usd.is_none() => {
                (Fate::Blocked, vec!["the market has no price for it".into()])
            }
            _ => (Fate::Kept, vec!["the best layout keeps it".into()]),
        };
        Node::new(state, audited.hourly_price_usd, fate, reasons)
    };
    let nodes = states.iter().zip(&reply.nodes).map(node).collect();
    let fleet = Fleet::new(nodes, &states, [&question.request.policy]);
    let reply = json!({"audit": reply, "fleet": fleet, "prices": prices});
    Ok(Answer { reply, region, plan })
}
