//! A document for a terminal.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use itertools::Itertools;
use spotwright_server::terminal::plain;

use super::document::{Block, Document, Table};

/// Fixed, so that the output is the same in a terminal, a pipe and a CI log.
const WIDEST_COLUMN: u16 = 88;

impl Document {
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        let mut after_heading = true;
        for block in self.written() {
            if !after_heading {
                text.push('\n');
            }
            after_heading = matches!(block, Block::Heading(_));
            text += &match block {
                Block::Title(line) | Block::Heading(line) => plain(line),
                Block::Facts(facts) => {
                    grid(facts.iter().map(|(label, text)| vec![plain(label), plain(text)]), &[])
                }
                Block::Table(content) => table(content),
                Block::Code(lines) => {
                    lines.iter().map(|line| format!("  {}", plain(line))).join("\n")
                }
                Block::Figure(_) => String::new(),
            };
            text.push('\n');
        }
        text
    }
}

fn table(table: &Table) -> String {
    let (header, numeric): (_, Vec<_>) =
        table.columns.iter().map(|(header, numeric)| (header.to_uppercase(), *numeric)).unzip();
    let rows = table.rows.iter().map(|row| row.iter().map(|cell| plain(cell)).collect());
    let mut text = grid([header].into_iter().chain(rows), &numeric);
    if let Some(rest) = &table.rest {
        text += &format!("\n  {}", plain(rest));
    }
    text
}

fn grid(rows: impl IntoIterator<Item = Vec<String>>, numeric: &[bool]) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
    grid.add_rows(rows).discover_columns();
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_constraint(ColumnConstraint::UpperBoundary(Width::Fixed(WIDEST_COLUMN)));
        if numeric.get(index) == Some(&true) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}
