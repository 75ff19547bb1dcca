//! Statistics and Markdown tables, for the benchmarks.

/// NaN if there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => f64::NAN,
        n => f64::midpoint(values[(n - 1) / 2], values[n / 2]),
    }
}

/// Starts a table. `columns` is its first row, as in `Name | Seconds`.
pub fn header(columns: &str) {
    println!("| {columns} |\n|{}", "---|".repeat(columns.split(" | ").count()));
}

/// Starts a table under a heading.
pub fn table(title: &str, columns: &str) {
    println!("\n### {title}\n");
    header(columns);
}
