//! The decision log. Each agent has its own share, so that a talkative one erases no other's entries.

use std::collections::{BTreeMap, VecDeque};

use chrono::{DateTime, Utc};

use super::{Action, Agent};

pub const ENTRIES_PER_AGENT: usize = 2500;
/// With the number of entries, this bounds the log's memory.
const MOST_CHARS: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Observation,
    Proposal,
    Conflict,
    Outcome,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// Counts from 1, over all agents.
    pub sequence: u64,
    pub at: DateTime<Utc>,
    pub agent: Agent,
    pub kind: Kind,
    pub subject: String,
    pub action: Option<Action>,
    pub undo: bool,
    /// For a conflict or an outcome, the sequence of its proposal.
    pub proposal: Option<u64>,
    /// `granted` or a refusal's name for a proposal, `lost` or `won` for a conflict, `applied` or `failed` for an outcome.
    pub result: &'static str,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Log {
    entries: BTreeMap<Agent, VecDeque<Entry>>,
    last: u64,
}

impl Log {
    /// Numbers the entry, and returns its number.
    pub(super) fn push(&mut self, mut entry: Entry) -> u64 {
        self.last += 1;
        entry.sequence = self.last;
        shorten(&mut entry.subject);
        shorten(&mut entry.text);
        let entries = self.entries.entry(entry.agent).or_default();
        if entries.len() == ENTRIES_PER_AGENT {
            entries.pop_front();
        }
        entries.push_back(entry);
        self.last
    }

    /// The entries that are still kept and come after `sequence`, oldest first.
    pub fn after(&self, sequence: u64) -> Vec<&Entry> {
        let mut found: Vec<_> =
            self.entries.values().flatten().filter(|entry| entry.sequence > sequence).collect();
        found.sort_unstable_by_key(|entry| entry.sequence);
        found
    }
}

fn shorten(text: &mut String) {
    if let Some((end, _)) = text.char_indices().nth(MOST_CHARS) {
        *text = format!("{}…", &text[..end]);
    }
}
