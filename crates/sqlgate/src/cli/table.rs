//! Rows as a table for a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// A longer cell is shown whole, but does not widen its column for every other row.
const MAX_WIDTH: usize = 80;

/// A header and rows. Control characters are shown escaped, so that data cannot drive the terminal.
pub(super) struct Table {
    rows: Vec<Vec<String>>,
    right_aligned: Vec<bool>,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self { rows: Vec::new(), right_aligned: Vec::new() };
        table.row(header);
        table.right_aligned = vec![true; table.rows[0].len()];
        table
    }

    /// Adds a row. A column that holds only numbers is aligned to the right.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells: Vec<_> = cells.into_iter().map(|cell| printable(cell.as_ref())).collect();
        for (numeric, cell) in self.right_aligned.iter_mut().zip(&cells) {
            *numeric &= cell == "NULL" || cell.parse::<f64>().is_ok();
        }
        self.rows.push(cells);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
        let widths: Vec<_> =
            (0..self.right_aligned.len()).map(|column| width(column).unwrap_or(0).min(MAX_WIDTH)).collect();
        let line = |cells: &[String]| {
            let padded = cells.iter().zip(&widths).zip(&self.right_aligned).map(|((cell, width), right)| {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if *right { padding + cell } else { format!("{cell}{padding}") }
            });
            padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        };
        let rule: Vec<_> = widths.iter().map(|width| "-".repeat(*width)).collect();
        write!(f, "{}\n{}", line(&self.rows[0]), line(&rule))?;
        self.rows[1..].iter().try_for_each(|row| write!(f, "\n{}", line(row)))
    }
}

/// `text` with its control and direction characters escaped.
pub(super) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_data_stays_text() {
        let mut table = Table::new(["name", "total"]);
        table.row(["東京都", "12.50"]);
        table.row(["\u{1b}c\n", "7"]);
        assert_eq!(table.to_string(), "name       total\n---------  -----\n東京都     12.50\n\\u{1b}c\\n      7");
    }
}
