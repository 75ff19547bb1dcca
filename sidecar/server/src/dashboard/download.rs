//! A kept plan or audit, in the formats of the command line's `-o`.

use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use spotwright_proto::v1::{AuditResponse, PlanResponse};

use super::kept::Subject;
use super::plans::{Analyses, analyse};
use super::{Dashboard, Problem};
use crate::failure::Failure;
use crate::terminal;

/// Writes a report for people. The command line has the writers, and is the layer above this one.
pub type Reporter = fn(&Report, ReportFormat) -> String;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Report {
    Plan(Box<PlanResponse>),
    Audit(Box<AuditResponse>),
}

#[derive(Clone, Copy)]
pub enum ReportFormat {
    Table,
    Markdown,
    Html,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Table,
    Markdown,
    Html,
    Json,
    Karpenter,
}

#[derive(Deserialize)]
pub struct Choice {
    id: String,
    format: Format,
}

pub async fn download(
    State(dashboard): State<Dashboard>,
    Query(Choice { id, format }): Query<Choice>,
) -> Result<String, Problem> {
    let kept = dashboard.answers.get(&id)?;
    let mut view = kept.view();
    let report = match kept.subject {
        Subject::Audit { .. } => serde_json::from_value(view["audit"].take()).map(Report::Audit),
        _ => serde_json::from_value(view["plan"].take()).map(Report::Plan),
    };
    let report = report.map_err(Failure::failed)?;
    let write = |format| (dashboard.reporter)(&report, format);
    Ok(match format {
        Format::Table => write(ReportFormat::Table),
        Format::Markdown => write(ReportFormat::Markdown),
        Format::Html => write(ReportFormat::Html),
        Format::Json => terminal::json(&report)?,
        Format::Karpenter => {
            let asked = Analyses { id, karpenter: true, ..Analyses::default() };
            let yaml = analyse(&dashboard, asked).await?.karpenter_yaml;
            yaml.ok_or_else(|| Failure::input("only a what-if can be written as NodePools"))?
        }
    })
}
