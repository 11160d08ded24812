//! PIVOT and UNPIVOT.

use super::Parser;
use crate::diagnostic::Result;
use crate::dialect::Feature;
use crate::tree::raw::{From, Pivot, Source, Unpivot};

impl<'a> Parser<'a, '_> {
    pub(super) fn at_pivot(&self) -> bool {
        self.is_pair("PIVOT", "(") || self.is("UNPIVOT")
    }

    /// The PIVOT or UNPIVOT of `input` that is next, with its alias.
    pub(super) fn pivot(&mut self, input: &'a From<'a>) -> Result<&'a From<'a>> {
        self.require(Feature::Pivot)?;
        let source =
            if self.next().word == "PIVOT" { self.rows_into_columns(input)? } else { self.columns_into_rows(input)? };
        let alias = self.table_alias(Feature::TableColumnList)?;
        Ok(self.source(input.span, source, alias))
    }

    fn rows_into_columns(&mut self, input: &'a From<'a>) -> Result<Source<'a>> {
        self.parenthesized(|this| {
            let aggregates = this.list(Self::aliased_expr)?;
            this.expect("FOR")?;
            let columns =
                if this.is("(") { this.names()? } else { this.path()?.last_chunk::<1>().map_or(&[][..], |last| last) };
            this.expect("IN")?;
            let values = this.parenthesized_list(Self::aliased_expr)?;
            Ok(Source::Pivot(this.alloc(Pivot { input, aggregates, columns, values })))
        })
    }

    fn columns_into_rows(&mut self, input: &'a From<'a>) -> Result<Source<'a>> {
        let include_nulls = self.eat_any(&["INCLUDE NULLS", "EXCLUDE NULLS"]) == Some("INCLUDE NULLS");
        self.parenthesized(|this| {
            let value = this.name()?;
            this.expect("FOR")?;
            let name = this.name()?;
            this.expect("IN")?;
            let columns = this.parenthesized_list(|this| {
                let column = this.name()?;
                Ok((column, if this.eat("AS") { Some(this.constant()?) } else { None }))
            })?;
            Ok(Source::Unpivot(this.alloc(Unpivot { input, include_nulls, value, name, columns })))
        })
    }
}
