//! The FROM clause. Its tables are bound first and its ON conditions later, since SQLite lets ON name any of the
//! tables and the select list's aliases.

use super::Binder;
use super::query::Usage;
use super::scope::{Columns, Range};
use crate::diagnostic::{Result, Span};
use crate::tree::bound::{Derived, Field, From, Join, JoinCondition, Query};
use crate::tree::expr::Ident;
use crate::tree::map::Map;
use crate::tree::raw::{self, Source};

/// A FROM clause whose ON conditions are still to be bound.
#[derive(Clone, Copy)]
pub(crate) enum Pending<'a> {
    Done(&'a From<'a>),
    Join(&'a PendingJoin<'a>),
}

pub(crate) struct PendingJoin<'a> {
    raw: &'a raw::Join<'a>,
    sides: [Pending<'a>; 2],
    /// What USING or NATURAL came to.
    condition: JoinCondition<'a>,
    ranges: (usize, usize),
    span: Span,
}

impl<'a> Binder<'a> {
    /// Adds the tables of `from` to those that the innermost level sees.
    pub fn bind_tables(&mut self, from: &'a raw::From<'a>) -> Result<Pending<'a>> {
        let first = self.levels.last().map_or(0, |level| level.start);
        let pending = self.bind_source(from, first, false)?;
        self.see(first, self.ranges.len());
        Ok(pending)
    }

    /// `first` is the clause's first range, from which on a lateral item sees.
    pub(super) fn bind_source(&mut self, from: &'a raw::From<'a>, first: usize, applied: bool) -> Result<Pending<'a>> {
        let lateral = applied || matches!(from.source, Source::Derived { lateral: true, .. } | Source::Function(_));
        self.see(first, if lateral { self.ranges.len() } else { first });
        let bound = match from.source {
            Source::Table { name, only, sample } => self.bind_table(from, name, only, sample)?,
            Source::Derived { lateral, query } => {
                let query = self.bind_query(query, Usage::Table)?;
                let (name, renamed) = from.alias.map_or(("", &[][..]), |alias| (self.fold(&alias.name), alias.columns));
                self.enter_derived(query, lateral, name, renamed)?
            }
            Source::Function(function) => self.bind_table_function(function, from)?,
            Source::Join(join) => return self.meter.descend(|| self.bind_join(join, from, first)),
            Source::Pivot(pivot) => self.meter.descend(|| self.bind_pivot(pivot, from, first))?,
            Source::Unpivot(unpivot) => self.meter.descend(|| self.bind_unpivot(unpivot, from, first))?,
        };
        Ok(Pending::Done(self.alloc(bound)))
    }

    pub(super) fn enter_derived(
        &mut self,
        query: &'a Query<'a>,
        lateral: bool,
        name: &'a str,
        renamed: &'a [Ident<'a>],
    ) -> Result<From<'a>> {
        let (mut fields, mut columns) = (query.columns, &[][..]);
        if !renamed.is_empty() {
            (fields, columns) = self.rename(query.columns, query.open, renamed)?;
        }
        if !(renamed.is_empty() || query.open || self.options.target.spelling.derived_column_lists) {
            let pairs = fields.iter().zip(query.columns).map(|(new, old)| Field { rendered: old.rendered, ..*new });
            (fields, columns) = (self.meter.arena.alloc_slice_fill_iter(pairs), &[]);
        }
        let relation = self.relation(name, fields, query.open, None);
        self.ranges.push(Range::new(name, Columns::Of(relation)));
        Ok(From::Derived(self.alloc(Derived { lateral, query, relation, columns })))
    }

    fn bind_join(&mut self, join: &'a raw::Join<'a>, from: &'a raw::From<'a>, first: usize) -> Result<Pending<'a>> {
        let start = self.ranges.len();
        let left = self.bind_source(join.left, first, false)?;
        let middle = self.ranges.len();
        let right = self.bind_source(join.right, first, join.kind.is_apply())?;
        let end = self.ranges.len();
        let condition = match join.condition {
            raw::JoinCondition::None | raw::JoinCondition::On(_) => JoinCondition::None,
            raw::JoinCondition::Natural => {
                self.merge_columns(join.kind, None, None, [start, middle, end], from.span)?
            }
            raw::JoinCondition::Using(names, alias) => {
                self.merge_columns(join.kind, Some(names), alias, [start, middle, end], from.span)?
            }
        };
        if let Some(alias) = from.alias {
            self.alias_join(alias, start)?;
        }
        let join = PendingJoin { raw: join, sides: [left, right], condition, ranges: (start, end), span: from.span };
        Ok(Pending::Join(self.alloc(join)))
    }

    /// Binds the ON conditions, and leaves the innermost level seeing what it saw.
    pub fn bind_conditions(&mut self, pending: Pending<'a>) -> Result<&'a From<'a>> {
        let join = match pending {
            Pending::Done(from) => return Ok(from),
            Pending::Join(join) => join,
        };
        let (left, right) =
            self.meter.descend(|| Ok((self.bind_conditions(join.sides[0])?, self.bind_conditions(join.sides[1])?)))?;
        let mut condition = join.condition;
        if let raw::JoinCondition::On(on) = join.raw.condition {
            let whole = self.levels.last().map_or(join.ranges, |level| (level.start, level.end));
            let (start, end) = if self.scoping.on_sees_all { whole } else { join.ranges };
            self.see(start, end);
            condition = JoinCondition::On(self.map_expr(on)?);
            self.see(whole.0, whole.1);
        }
        Ok(self.alloc(From::Join(self.alloc(Join { kind: join.raw.kind, left, right, condition, span: join.span }))))
    }
}
