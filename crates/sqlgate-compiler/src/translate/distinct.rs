//! Telling rows apart as the source does, where the target would take different texts for one.
//!
//! Each such key gets a second one, its tie-breaker. The first stays, so that its index and its order do too.

use super::Translator;
use super::output::Output;
use super::value::{Term, Writer};
use crate::diagnostic::Result;
use crate::tree::bound::{Body, Query, Select};
use crate::tree::expr::{Distinct, GroupBy};

impl<'a> Translator<'a, '_> {
    /// The second keys that rows need, if they are grouped or told apart by `keys`.
    pub(super) fn tie_breakers(&mut self, w: Writer<'a>, keys: &[Term<'a>]) -> Result<Vec<Term<'a>>> {
        self.labels.grouped |= keys.iter().any(|key| w.needs_folding(*key));
        Ok(keys.iter().map(|key| w.tie_breakers(*key)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// `output`, which is a bare `SELECT DISTINCT`, with the rows that the source's gives.
    pub(super) fn distinct(&mut self, w: Writer<'a>, output: Output<'a>) -> Result<Output<'a>> {
        let Body::Select(select) = output.query.body else { return Ok(output) };
        if output.single || self.tie_breakers(w, &output.columns)?.is_empty() {
            return Ok(output);
        }
        let names = output.names();
        let mut rows = Output::of(w, Select { distinct: Distinct::No, ..*select }, &output.columns, &names);
        // Engines differ on where they recognise a computed key, and all of them recognise a column.
        if select.group_by.is_some() || !rows.columns.iter().all(|column| column.constant || column.is_column()) {
            rows = self.wrap(w, rows)?;
        }
        let Body::Select(select) = rows.query.body else { return Ok(rows) };
        let mut keys: Vec<_> = rows.columns.iter().copied().filter(|column| !column.constant).collect();
        keys.extend(self.tie_breakers(w, &keys)?);
        let group_by = Some(GroupBy { distinct: false, keys: w.exprs(&keys), suffix: None });
        Ok(Output::of(w, Select { group_by, ..*select }, &rows.columns, &names))
    }

    /// The same rows with more columns, which `more` makes from those that it has. It may be called twice.
    pub(super) fn widen(
        &mut self,
        w: Writer<'a>,
        output: Output<'a>,
        more: impl Fn(&[Term<'a>]) -> Result<Vec<Term<'a>>>,
    ) -> Result<Output<'a>> {
        let in_place = match output.query.body {
            Body::Select(select) => {
                matches!(select.distinct, Distinct::No)
                    && output.columns.iter().all(|column| column.volatile == 0)
                    && (select.group_by.is_none() || output.columns.iter().all(|column| column.is_column()))
            }
            _ => false,
        };
        let output = if in_place { output } else { self.wrap(w, output)? };
        let Body::Select(select) = output.query.body else { return Ok(output) };
        let columns = [output.columns.clone(), more(&output.columns)?].concat();
        let wide = Output::of(w, *select, &columns, &output.names());
        let query = Query { body: wide.query.body, columns: wide.query.columns, ..output.query };
        Ok(Output { query, columns, ..output })
    }

    /// The first `width` columns of the same rows.
    pub(super) fn narrow(&mut self, w: Writer<'a>, output: Output<'a>, width: usize) -> Result<Output<'a>> {
        let names = output.names();
        let (from, columns) = self.derive(w, output)?;
        Ok(Output::select(w, &columns[..width], &names, Some(from), None))
    }
}
