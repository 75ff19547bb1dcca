//! What a model was trained on, and how.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// What the risk agent wrote.
    Records,
    Table,
    Borg2011Tasks,
    Borg2011Usage,
    Borg2019Sample,
    /// A model that XGBoost saved, which does not say what it was trained on.
    Xgboost,
}

impl Source {
    pub fn is_borg(self) -> bool {
        matches!(self, Self::Borg2011Tasks | Self::Borg2011Usage | Self::Borg2019Sample)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Records => "a cluster's own records",
            Self::Table => "a table",
            Self::Borg2011Tasks => "Google's Borg 2011 task runs",
            Self::Borg2011Usage => "Google's Borg 2011 job usage",
            Self::Borg2019Sample => "a sample of Google's Borg 2019 trace",
            Self::Xgboost => "unknown data, by XGBoost",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Resource {
    Cpu,
    Memory,
}

impl Resource {
    pub const ALL: [Self; 2] = [Self::Cpu, Self::Memory];

    /// The feature that holds its present use.
    pub fn use_column(self) -> &'static str {
        ["cpu_use", "memory_use"][self as usize]
    }

    pub fn next_column(self) -> &'static str {
        ["next_cpu", "next_memory"][self as usize]
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub rounds: u16,
    pub depth: u8,
    pub learning_rate: f32,
    /// The share of the rows that each tree sees.
    pub row_sample: f32,
    /// Likewise of the features.
    pub column_sample: f32,
    pub seed: u32,
}

/// Those of Borg-Orchestrator's risk models.
impl Default for Settings {
    fn default() -> Self {
        Self {
            rounds: 300,
            depth: 6,
            learning_rate: 0.06,
            row_sample: 0.9,
            column_sample: 0.9,
            seed: 0,
        }
    }
}

/// A workload, by its number in the data.
pub type Job = u32;
