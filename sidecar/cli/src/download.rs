//! The dashboard's downloads, written as the commands print them.

use chrono::Utc;
use spotwright_server::{Report, ReportFormat};

use crate::report;

/// The [`Reporter`](spotwright_server::Reporter) of `serve`.
pub fn download(of: &Report, format: ReportFormat) -> String {
    let document = match of {
        Report::Plan(plan) => report::plan(plan, Utc::now()),
        Report::Audit(audit) => report::audit(audit, Utc::now()),
    };
    match format {
        ReportFormat::Table => document.to_text(),
        ReportFormat::Markdown => document.to_markdown(),
        ReportFormat::Html => document.to_html(),
    }
}
