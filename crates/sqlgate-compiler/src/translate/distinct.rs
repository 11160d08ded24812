//! Telling rows apart as the source does, where the target would take different texts for one.
//!
//! Each such key gets a second one, its tie-breaker. The first stays, so that its index and its order do too.
//! Where it is the source that takes `'a'` and `'a '` for one, rows are grouped by the trimmed text, and show the least.

use super::Translator;
use super::aggregate::Rows;
use super::output::Output;
use super::value::{Term, Writer};
use crate::diagnostic::Result;
use crate::tree::bound::{Body, Query, Select};
use crate::tree::expr::{Distinct, GroupBy};

impl<'a> Translator<'a, '_> {
    /// The target's keys for rows that the source groups or tells apart by `keys`.
    pub(super) fn grouping_keys(&mut self, w: Writer<'a>, keys: &[Term<'a>]) -> Result<Vec<Term<'a>>> {
        self.labels.grouped |= keys.iter().any(|key| w.needs_folding(*key));
        let mut all = keys.iter().map(|key| w.trimmed_key(*key)).collect::<Result<Vec<_>>>()?;
        let tie_breakers = all.iter().map(|key| w.tie_breakers(*key)).collect::<Result<Vec<_>>>()?;
        all.extend(tie_breakers.concat());
        Ok(all)
    }

    /// The rows of `output`, a bare SELECT, that the source's DISTINCT gives. It has one already, unless it is trimmed.
    pub(super) fn distinct(&mut self, w: Writer<'a>, output: Output<'a>) -> Result<Output<'a>> {
        let Body::Select(select) = output.query.body else { return Ok(output) };
        let has_tie_breakers = self.grouping_keys(w, &output.columns)?.len() > output.columns.len();
        if output.single || !has_tie_breakers && !output.columns.iter().any(|column| w.needs_trimming(*column)) {
            return Ok(output);
        }
        let names = output.names();
        let mut rows = Output::of(w, Select { distinct: Distinct::No, ..*select }, &output.columns, &names);
        // Engines differ on where they recognise a computed key, and all of them recognise a column.
        if select.group_by.is_some() || !rows.columns.iter().all(|column| column.constant || column.is_column()) {
            rows = self.wrap(w, rows)?;
        }
        let Body::Select(select) = rows.query.body else { return Ok(rows) };
        let varying: Vec<_> = rows.columns.iter().copied().filter(|column| !column.constant).collect();
        let keys = self.grouping_keys(w, &varying)?;
        let shown = |column: &Term<'a>| match w.needs_trimming(*column) && !column.constant {
            true => Rows::all(w).extreme("min", *column),
            false => Ok(*column),
        };
        let columns = rows.columns.iter().map(shown).collect::<Result<Vec<_>>>()?;
        let group_by = Some(GroupBy { distinct: false, keys: w.exprs(&keys), suffix: None });
        Ok(Output::of(w, Select { group_by, ..*select }, &columns, &names))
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
