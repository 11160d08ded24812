//! Literals that become values of a column, as those of a `CASE` do, in a source that ignores their case.
//!
//! Text of no column has no collation on a target that compares exactly, so `'high'` and `'High'` would be two groups
//! where the source makes one. No rewriting can say which spelling the source would show, so that is refused.

use super::value::{Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;

/// What a statement does with such literals. It is checked at the end, since a key may be read before its literals.
#[derive(Default)]
pub(super) struct Labels<'a> {
    texts: Vec<&'a str>,
    /// Rows are grouped or told apart by text of no column.
    pub grouped: bool,
    /// The least or the greatest of such text is taken.
    pub ranked: bool,
}

impl<'a> Labels<'a> {
    pub fn note(&mut self, values: impl IntoIterator<Item = Term<'a>>) {
        self.texts.extend(values.into_iter().filter_map(Term::string));
    }

    pub fn check(mut self, w: Writer<'a>) -> Result<()> {
        if !(self.grouped || self.ranked) {
            return Ok(());
        }
        self.texts.sort_unstable();
        self.texts.dedup();
        let mut folded: Vec<_> = self.texts.iter().map(|text| text.to_lowercase()).collect();
        if self.ranked && !folded.is_sorted() {
            return Err(w.refuse(Topic::Text, "MIN or MAX of literals whose letter case would decide their order"));
        }
        folded.sort_unstable();
        if folded.array_windows().any(|[a, b]| a == b) {
            return Err(w.refuse(Topic::Text, "Grouping by literals that differ only in letter case"));
        }
        Ok(())
    }
}
