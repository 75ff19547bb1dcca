//! The gRPC service `spotwright.v1.Referee`.

use chrono::SecondsFormat;
use spotwright_control::referee::{Agent, ENTRIES_PER_AGENT, Entry};
use spotwright_controllers::state::SharedState;
use spotwright_proto::v1::referee_server::Referee;
use spotwright_proto::v1::{Decision, ListDecisionsRequest, ListDecisionsResponse};
use tonic::{Request, Response, Status};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = ENTRIES_PER_AGENT * Agent::ALL.len();

pub struct Decisions(pub SharedState);

#[tonic::async_trait]
impl Referee for Decisions {
    async fn list_decisions(
        &self,
        request: Request<ListDecisionsRequest>,
    ) -> Result<Response<ListDecisionsResponse>, Status> {
        let (Self(state), request) = (self, request.into_inner());
        let refuse = |problem: String| Err(Status::invalid_argument(problem));
        let limit = match request.limit as usize {
            0 => DEFAULT_LIMIT,
            limit if limit <= MAX_LIMIT => limit,
            limit => return refuse(format!("limit {limit} is over the most of {MAX_LIMIT}")),
        };
        let agent =
            Agent::ALL.into_iter().find(|a| a.as_str().eq_ignore_ascii_case(&request.agent));
        if agent.is_none() && !request.agent.is_empty() {
            let known = Agent::ALL.map(Agent::as_str).join(", ");
            return refuse(format!("agent must be one of {known}"));
        }
        let decisions = state.referee.read_log(|log| {
            let mut entries = log.after(request.after.unwrap_or(0));
            entries.retain(|entry| {
                agent.is_none_or(|agent| agent == entry.agent)
                    && (request.subject.is_empty() || request.subject == entry.subject)
            });
            // With no cursor, the newest are wanted.
            let skipped = request.after.map_or(entries.len().saturating_sub(limit), |_| 0);
            entries.into_iter().skip(skipped).take(limit).map(decision).collect()
        });
        let (leader, paused) = (*state.leader.borrow(), state.referee.rules().paused.is_some());
        Ok(Response::new(ListDecisionsResponse { decisions, leader, paused }))
    }
}

pub fn decision(entry: &Entry) -> Decision {
    Decision {
        sequence: entry.sequence,
        time: entry.at.to_rfc3339_opts(SecondsFormat::Millis, true),
        agent: entry.agent.as_str().into(),
        kind: entry.kind.as_str().into(),
        subject: entry.subject.clone(),
        action: entry.action.map(|action| action.as_str().into()).unwrap_or_default(),
        undo: entry.undo,
        proposal: entry.proposal.unwrap_or(0),
        result: entry.result.into(),
        text: entry.text.clone(),
    }
}
