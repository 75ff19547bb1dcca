//! What a report says, apart from how it is written. All text is plain; each format escapes it.

/// Rows beyond these are summed up in a line, so that 10,000 pods still fit on a screen or two.
const MAX_ROWS: usize = 12;

#[derive(Default)]
pub struct Document {
    pub blocks: Vec<Block>,
    /// A terminal has these on standard error already.
    pub warnings: Vec<String>,
}

pub enum Block {
    Title(String),
    Heading(String),
    /// Labelled lines.
    Facts(Vec<(String, String)>),
    Table(Table),
    /// Lines to copy, such as commands.
    Code(Vec<String>),
    /// A drawing of what other blocks say in words, so only HTML has it.
    Figure(Figure),
}

pub enum Figure {
    /// Labelled amounts, each with its text.
    Bars(Vec<(String, f64, String)>),
    /// Groups of nodes under their captions, on one scale.
    Nodes(Vec<(String, Vec<Tile>)>),
    Lines(Chart),
}

/// Named series over time, each at even steps.
pub struct Chart {
    pub caption: String,
    pub days: f64,
    pub lines: Vec<(String, Vec<f64>)>,
}

/// A node, whose width is its price.
pub struct Tile {
    pub price: f64,
    pub fill: f64,
    pub is_spot: bool,
    pub description: String,
}

impl Document {
    /// Those that have words.
    pub(super) fn written(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !matches!(block, Block::Figure(_)))
    }

    pub fn title(&mut self, text: String) {
        self.blocks.push(Block::Title(text));
    }

    pub fn heading(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Heading(text.into()));
    }

    pub fn facts<L: Into<String>>(&mut self, facts: impl IntoIterator<Item = (L, String)>) {
        let facts: Vec<_> = facts.into_iter().map(|(label, text)| (label.into(), text)).collect();
        if !facts.is_empty() {
            self.blocks.push(Block::Facts(facts));
        }
    }
}

pub struct Table {
    /// Each column's header, and whether it holds numbers.
    pub columns: Vec<(&'static str, bool)>,
    pub rows: Vec<Vec<String>>,
    /// What the rows that are not shown add up to.
    pub rest: Option<String>,
}

/// Builds a table column by column. A column with no text in any cell is left out.
pub struct TableOf<'a, T> {
    rows: &'a [T],
    table: Table,
}

impl<'a, T> TableOf<'a, T> {
    pub fn all(rows: &'a [T]) -> Self {
        let cells = vec![Vec::new(); rows.len()];
        Self { rows, table: Table { columns: Vec::new(), rows: cells, rest: None } }
    }

    /// The first rows, with `rest` describing the others.
    pub fn first(rows: &'a [T], rest: impl FnOnce(&[T]) -> String) -> Self {
        // A line about one hidden row would save nothing.
        match rows.split_at_checked(MAX_ROWS).filter(|(_, hidden)| hidden.len() > 1) {
            Some((shown, hidden)) => {
                let mut this = Self::all(shown);
                this.table.rest = Some(format!("and {}; -o json lists all", rest(hidden)));
                this
            }
            None => Self::all(rows),
        }
    }

    pub fn text(self, header: &'static str, cell: impl Fn(&T) -> String) -> Self {
        self.column(header, false, cell)
    }

    pub fn number(self, header: &'static str, cell: impl Fn(&T) -> String) -> Self {
        self.column(header, true, cell)
    }

    pub fn add_to(self, document: &mut Document) {
        document.blocks.extend((!self.rows.is_empty()).then_some(Block::Table(self.table)));
    }

    fn column(mut self, header: &'static str, numeric: bool, cell: impl Fn(&T) -> String) -> Self {
        let cells: Vec<_> = self.rows.iter().map(cell).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.table.columns.push((header, numeric));
            self.table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
        }
        self
    }
}
