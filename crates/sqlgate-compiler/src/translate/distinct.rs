//! DISTINCT and GROUP BY over text, where the source and the target disagree on which texts are equal.
//!
//! - **The target merges more.** If its column ignores case and the source does not, `GROUP BY name` becomes
//!   `GROUP BY name, exact(name)`. The second key is a *tie-breaker*. The first stays, so that its index still serves.
//! - **The source merges more.** Firebird and SQL Server take `'a'` and `'a '` for equal. AggregateInput are then
//!   grouped by the trimmed text, and each group shows its least value.

use super::Translator;
use super::aggregate::AggregateInput;
use super::output::Output;
use super::value::{Emitter, Term};
use crate::diagnostic::Result;
use crate::tree::bound::{Body, Query, Select};
use crate::tree::expr::{Distinct, GroupBy};

impl<'a> Translator<'a, '_> {
    /// The target's keys for rows that the source groups or tells apart by `keys`.
    pub(super) fn grouping_keys(&mut self, emitter: Emitter<'a>, keys: &[Term<'a>]) -> Result<Vec<Term<'a>>> {
        self.result_literals.grouped |= keys.iter().any(|key| emitter.needs_folding(*key));
        let mut all = keys.iter().map(|key| emitter.trimmed_key(*key)).collect::<Result<Vec<_>>>()?;
        let tie_breakers = all.iter().map(|key| emitter.tie_breakers(*key)).collect::<Result<Vec<_>>>()?;
        all.extend(tie_breakers.concat());
        Ok(all)
    }

    /// Makes `output`, a SELECT DISTINCT with no ORDER BY or limit, drop the duplicates that the source would. If that
    /// needs tie-breakers or trimming, DISTINCT is replaced by a GROUP BY.
    pub(super) fn distinct(&mut self, emitter: Emitter<'a>, output: Output<'a>) -> Result<Output<'a>> {
        let Body::Select(select) = output.query.body else { return Ok(output) };
        let has_tie_breakers = self.grouping_keys(emitter, &output.columns)?.len() > output.columns.len();
        if output.at_most_one_row
            || !has_tie_breakers && !output.columns.iter().any(|column| emitter.needs_trimming(*column))
        {
            return Ok(output);
        }
        let names = output.names();
        let mut rows = Output::of(emitter, Select { distinct: Distinct::No, ..*select }, &output.columns, &names);
        // MySQL does not recognise a computed key inside another expression, so the keys become columns of a subquery
        // first.
        if select.group_by.is_some() || !rows.columns.iter().all(|column| column.constant || column.is_column()) {
            rows = self.wrap_in_select(emitter, rows)?;
        }
        let Body::Select(select) = rows.query.body else { return Ok(rows) };
        let varying: Vec<_> = rows.columns.iter().copied().filter(|column| !column.constant).collect();
        let keys = self.grouping_keys(emitter, &varying)?;
        let shown = |column: &Term<'a>| match emitter.needs_trimming(*column) && !column.constant {
            true => AggregateInput::all(emitter).extreme("min", *column),
            false => Ok(*column),
        };
        let columns = rows.columns.iter().map(shown).collect::<Result<Vec<_>>>()?;
        let group_by = Some(GroupBy { distinct: false, keys: emitter.exprs(&keys), suffix: None });
        Ok(Output::of(emitter, Select { group_by, ..*select }, &columns, &names))
    }

    /// The same rows with more columns, which `more` makes from those that it has. It may be called twice.
    pub(super) fn widen(
        &mut self,
        emitter: Emitter<'a>,
        output: Output<'a>,
        more: impl Fn(&[Term<'a>]) -> Result<Vec<Term<'a>>>,
    ) -> Result<Output<'a>> {
        let in_place = match output.query.body {
            Body::Select(select) => {
                matches!(select.distinct, Distinct::No)
                    && output.columns.iter().all(|column| column.volatile_calls == 0)
                    && (select.group_by.is_none() || output.columns.iter().all(|column| column.is_column()))
            }
            _ => false,
        };
        let output = if in_place { output } else { self.wrap_in_select(emitter, output)? };
        let Body::Select(select) = output.query.body else { return Ok(output) };
        let columns = [output.columns.clone(), more(&output.columns)?].concat();
        let wide = Output::of(emitter, *select, &columns, &output.names());
        let query = Query { body: wide.query.body, columns: wide.query.columns, ..output.query };
        Ok(Output { query, columns, ..output })
    }

    /// The first `width` columns of the same rows.
    pub(super) fn narrow(&mut self, emitter: Emitter<'a>, output: Output<'a>, width: usize) -> Result<Output<'a>> {
        let names = output.names();
        let (from, columns) = self.as_derived_table(emitter, output)?;
        Ok(Output::select(emitter, &columns[..width], &names, Some(from), None))
    }
}
