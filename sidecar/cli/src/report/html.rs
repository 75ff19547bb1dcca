//! A document as one page that needs no script and loads nothing.

use itertools::Itertools;
use spotwright_server::query::figures::trimmed;
use spotwright_server::terminal::plain;

use super::document::{Block, Chart, Document, Figure, Table, Tile};

const PAGE: &str = include_str!("../../assets/page.html");
const STYLE: &str = include_str!("../../assets/page.css");
/// The rows that the dearest group of nodes fills, at the least.
const NODE_ROWS: f64 = 4.0;

impl Document {
    pub fn to_html(&self) -> String {
        let mut body = self.blocks.iter().map(block).join("\n");
        if !self.warnings.is_empty() {
            body += &format!("\n<h2>Warnings</h2><ul>{}</ul>", each("li", &self.warnings));
        }
        PAGE.replace("/* style */", STYLE).replace("<!-- body -->", &body)
    }
}

fn escape(text: &str) -> String {
    html_escape::encode_quoted_attribute(&plain(text)).into_owned()
}

fn each(tag: &str, texts: &[String]) -> String {
    texts.iter().map(|text| format!("<{tag}>{}</{tag}>", escape(text))).collect()
}

fn block(block: &Block) -> String {
    match block {
        Block::Title(text) => format!("<h1>{}</h1>", escape(text)),
        Block::Heading(text) => format!("<h2>{}</h2>", escape(text)),
        Block::Facts(facts) => {
            let pair = |(label, text): &(String, String)| {
                format!("<dt>{}</dt><dd>{}</dd>", escape(label), escape(text))
            };
            format!("<dl>{}</dl>", facts.iter().map(pair).join(""))
        }
        Block::Table(content) => table(content),
        Block::Code(lines) => format!("<pre>{}</pre>", each("code", lines)),
        Block::Figure(Figure::Bars(rows)) => bars(rows),
        Block::Figure(Figure::Nodes(groups)) => nodes(groups),
        Block::Figure(Figure::Lines(chart)) => lines(chart),
    }
}

/// Each cell repeats its header, which a narrow screen shows in place of the header row.
fn table(Table { columns, rows, rest }: &Table) -> String {
    let class = |numeric: &bool| if *numeric { " class=\"number\"" } else { "" };
    let header = columns
        .iter()
        .map(|(name, numeric)| format!("<th{}>{}</th>", class(numeric), escape(name)));
    let row = |cells: &Vec<String>| {
        let cell = |((name, numeric), text): (&(&str, bool), &String)| {
            format!("<td{} data-label=\"{}\">{}</td>", class(numeric), escape(name), escape(text))
        };
        format!("<tr>{}</tr>", columns.iter().zip(cells).map(cell).join(""))
    };
    format!(
        "<table><thead><tr>{}</tr></thead><tbody>{}</tbody></table>{}",
        header.format(""),
        rows.iter().map(row).join("\n"),
        each("p", rest.as_slice())
    )
}

fn bars(rows: &[(String, f64, String)]) -> String {
    let longest = rows.iter().map(|(_, amount, _)| *amount).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(label, amount, text): &(String, f64, String)| {
        let width = 100.0 * amount.max(0.0) / longest;
        format!(
            "<span>{}</span><div><i style=\"width:{width:.1}%\"></i></div><b>{}</b>",
            escape(label),
            escape(text)
        )
    };
    format!("<figure class=\"bars\">{}</figure>", rows.iter().map(bar).join(""))
}

fn nodes(groups: &[(String, Vec<Tile>)]) -> String {
    let prices = |tiles: &[Tile]| Vec::from_iter(tiles.iter().map(|tile| tile.price));
    let row_price = (groups.iter().map(|(_, tiles)| prices(tiles)))
        .map(|own| {
            own.iter().copied().fold(
                own.iter().sum::<f64>() / NODE_ROWS.max((own.len() as f64).sqrt() / 2.0),
                f64::max,
            )
        })
        .fold(f64::MIN_POSITIVE, f64::max);
    let tile = |Tile { price, fill, is_spot, description }: &Tile| {
        format!(
            "<span class=\"{}\" title=\"{}\" style=\"width:{:.2}%\"><i style=\"height:{:.0}%\"></i></span>",
            if *is_spot { "spot" } else { "on-demand" },
            escape(description),
            100.0 * price / row_price,
            100.0 * fill
        )
    };
    let group = |(caption, tiles): &(String, Vec<Tile>)| {
        format!(
            "<figure class=\"nodes\"><figcaption>{}</figcaption><div>{}</div></figure>",
            escape(caption),
            tiles.iter().map(tile).join("")
        )
    };
    let key = "<p class=\"key\">Each box is a node. Its width is its price, and its colour is the part that pods request: \
        <span class=\"on-demand\"><i></i></span> on-demand, <span class=\"spot\"><i></i></span> spot.</p>";
    groups.iter().map(group).join("") + key
}

/// The drawing stretches to the page, so its labels are text beside it.
fn lines(Chart { caption, days, lines }: &Chart) -> String {
    let highest = lines.iter().flat_map(|(_, values)| values).copied().fold(1e-3, f64::max);
    let unit = 10f64.powf(highest.log10().floor()) / 2.0;
    let top = (highest / unit).ceil() * unit;
    let line = |(number, (_, values)): (usize, &(String, Vec<f64>))| {
        let step = 1000.0 / values.len().saturating_sub(1).max(1) as f64;
        let point = |(at, value): (usize, &f64)| {
            format!("{:.0},{:.0}", at as f64 * step, 1000.0 * (1.0 - value / top))
        };
        format!(
            "<polyline class=\"line-{number}\" points=\"{}\"/>",
            values.iter().enumerate().map(point).join(" ")
        )
    };
    let name = |(number, (name, _)): (usize, &(String, Vec<f64>))| {
        format!("<span class=\"line-{number}\">{}</span>", escape(name))
    };
    let (length, noun) = if *days < 2.0 { (days * 24.0, "hours") } else { (*days, "days") };
    format!(
        "<figure class=\"lines\"><figcaption><b>{}</b>{}</figcaption><div>{}</div>\
        <svg viewBox=\"0 0 1000 1000\" preserveAspectRatio=\"none\" role=\"img\" aria-label=\"{0}\">\
        <path d=\"M0 0H1000M0 500H1000M0 1000H1000\"/>{}</svg><p>{}</p></figure>",
        escape(caption),
        lines.iter().enumerate().map(name).join(""),
        each("span", &[top, top / 2.0, 0.0].map(|value| trimmed(value, 2))),
        lines.iter().enumerate().map(line).join(""),
        each(
            "span",
            &["0".into(), trimmed(length / 2.0, 1), format!("{} {noun}", trimmed(length, 1))]
        ),
    )
}
