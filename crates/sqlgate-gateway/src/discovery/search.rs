//! Ranks tables by the words of a search.

use std::cmp::Reverse;

use sqlgate_compiler::schema::Table;

use super::View;
use crate::source::ColumnNames;

/// Further words are ignored, since each is a pass over every name.
const MAX_WORDS: usize = 8;
const SHOWN_COLUMNS: usize = 5;

pub(super) struct Hit<'t> {
    pub table: &'t Table,
    /// The first few columns that matched.
    pub columns: Vec<String>,
}

/// The tables that match any word: first those that match the most words, then those that match by name.
pub(super) fn search<'t>(view: View<'t>, tables: Vec<&'t Table>, text: &str, names: &ColumnNames) -> Vec<Hit<'t>> {
    let text = text.to_lowercase();
    // Agents also send LIKE patterns, globs and qualified names.
    let words = text.split(|c: char| c.is_whitespace() || ",%*.\"".contains(c)).filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(MAX_WORDS).map(stem).collect();
    let rank = |table: &'t Table| {
        let (name, comment) =
            (table.id.name.to_lowercase(), table.comment.as_deref().unwrap_or_default().to_lowercase());
        let (mut matched, mut score, mut shown) = (0, 0, Vec::new());
        let holder = view.rows_of(table)?;
        for word in &words {
            let columns = names.get(&holder.id).into_iter().flat_map(|names| names.containing(word));
            let columns: Vec<_> =
                columns.filter(|column| view.sees_column(holder, column)).take(SHOWN_COLUMNS).collect();
            let clues = [
                (stem(&name) == *word, 8),
                (name.contains(word), 4),
                (!columns.is_empty(), 2),
                (comment.contains(word), 1),
            ];
            let points: u32 = clues.iter().filter(|(found, _)| *found).map(|(_, points)| points).sum();
            (matched, score) = (matched + u32::from(points > 0), score + points);
            for column in columns {
                if shown.len() < SHOWN_COLUMNS && !shown.iter().any(|shown| shown == column) {
                    shown.push(column.to_owned());
                }
            }
        }
        (matched > 0 || words.is_empty()).then_some((Reverse((matched, score)), Hit { table, columns: shown }))
    };
    let mut ranked: Vec<_> = tables.into_iter().filter_map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, hit)| hit).collect()
}

/// Drops an English plural's ending, so that `customers` finds `customer_id` and `categories` finds `category`.
fn stem(word: &str) -> &str {
    let stems = ["ies", "y", "s"].into_iter().filter_map(|ending| word.strip_suffix(ending));
    stems.into_iter().find(|stem| stem.len() >= 4).unwrap_or(word)
}
