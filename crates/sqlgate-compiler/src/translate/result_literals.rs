//! String literals that become values of a column, as the results of a `CASE` do, where the source ignores letter case.
//!
//! Take `GROUP BY CASE WHEN a THEN 'high' ELSE 'High' END`. MySQL and SQL Server make one group of it, and a target
//! that compares exactly would make two. No rewriting can say which spelling the source would show, so that is refused.

use super::value::{Emitter, Term};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;

/// What a statement does with such literals. It is checked at the end, since a key may be read before its literals.
#[derive(Default)]
pub(super) struct ResultLiterals<'a> {
    texts: Vec<&'a str>,
    /// AggregateInput are grouped or told apart by text that comes from no column.
    pub grouped: bool,
    /// The least or the greatest of such text is taken.
    pub ranked: bool,
}

impl<'a> ResultLiterals<'a> {
    pub fn note(&mut self, values: impl IntoIterator<Item = Term<'a>>) {
        self.texts.extend(values.into_iter().filter_map(Term::string));
    }

    pub fn check(mut self, emitter: Emitter<'a>) -> Result<()> {
        if !(self.grouped || self.ranked) {
            return Ok(());
        }
        self.texts.sort_unstable();
        self.texts.dedup();
        let mut folded: Vec<_> = self.texts.iter().map(|text| text.to_lowercase()).collect();
        if self.ranked && !folded.is_sorted() {
            return Err(
                emitter.refuse(Topic::Text, "MIN or MAX of literals whose letter case would decide their order")
            );
        }
        folded.sort_unstable();
        if folded.array_windows().any(|[a, b]| a == b) {
            return Err(emitter.refuse(Topic::Text, "Grouping by literals that differ only in letter case"));
        }
        Ok(())
    }
}
