//! Joins that change which columns there are: USING, NATURAL and `(a JOIN b) AS j`.
//!
//! USING and NATURAL become an ON over the columns that the key sees; the engine would also compare hidden ones.

use super::Binder;
use super::expr::needs_snapshot;
use super::scope::{Columns, Named, Range};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::dialect::Op;
use crate::dialect::scoping::UsingOrder;
use crate::tree::bound::{Expr, JoinCondition};
use crate::tree::expr::{Ident, JoinKind, Kind, Quote};
use crate::tree::map::Map;
use crate::tree::raw::Alias;
use crate::types::Family;
use crate::typing;

/// A column of both sides: its place in each, and its value after the join.
struct Shared<'a> {
    places: [usize; 2],
    merged: Named<'a>,
}

impl<'a> Binder<'a> {
    pub(super) fn columns_between(&self, start: usize, end: usize, span: Span) -> Result<Vec<Named<'a>>> {
        let mut columns = Vec::new();
        for range in self.unqualified(start, end) {
            if range.is_open() {
                return Err(needs_snapshot("This join", span));
            }
            self.star_columns(range, span, |column| columns.push(column))?;
        }
        Ok(columns)
    }

    /// `names` is `None` for NATURAL. The sides' ranges lie between the three bounds.
    pub(super) fn merge_columns(
        &mut self,
        kind: JoinKind,
        names: Option<&'a [Ident<'a>]>,
        alias: Option<Ident<'a>>,
        [start, middle, end]: [usize; 3],
        span: Span,
    ) -> Result<JoinCondition<'a>> {
        self.meter.charge(end - start)?;
        if self.options.snapshot.is_none() && alias.is_none() && !self.translating() {
            self.take_over(start, Range::new("", Columns::Unknown));
            let names = names.map(|names| self.map_each(names, |this, name| Ok(this.folded(name)))).transpose()?;
            return Ok(names.map_or(JoinCondition::Natural, JoinCondition::Using));
        }
        let sides = [self.columns_between(start, middle, span)?, self.columns_between(middle, end, span)?];
        // A translation's aliases are folded as the source does and its columns as the target does, so case is ignored.
        let quote = if self.translating() { Quote::None } else { Quote::Other };
        let natural: Vec<_> = sides[0].iter().map(|left| Ident { text: left.name, quote, span }).collect();
        let (mut shared, mut condition) = (Vec::<Shared<'a>>::new(), None);
        for name in names.unwrap_or(&natural) {
            self.charge_search((sides[0].len() + sides[1].len()) / 2)?;
            let Some(right) = self.place_in(&sides[1], name, names.is_some())? else { continue };
            let Some(left) = self.place_in(&sides[0], name, true)? else { continue };
            if shared.iter().any(|earlier| earlier.places[1] == right) {
                continue;
            }
            let (first, second) = (sides[0][left], sides[1][right]);
            let equal = Kind::Binary(self.build(span).operator(Op::Eq)?, first.expr, second.expr);
            condition = Some(self.build(span).and(condition, self.finish(equal, span)?)?);
            let merged = Named { name: first.name, expr: self.merged_value(kind, first.expr, second.expr, span)? };
            shared.push(Shared { places: [left, right], merged });
        }
        // Firebird makes it a cross join, which keeps no row of one side alone.
        if shared.is_empty() && kind != JoinKind::Inner {
            let error = Diagnostic::new("capability.construct", "The sides of this NATURAL outer join share no column");
            return Err(error.at(span).hint("Join with ON."));
        }
        let merged: Vec<_> = shared.iter().map(|column| column.merged).collect();
        let columns = self.arrange(kind, sides, shared);
        self.take_over(start, Range::new("", Columns::Listed(self.build(span).slice(&columns))));
        if let Some(alias) = alias {
            let range = Range::new(self.fold(&alias), Columns::Listed(self.build(span).slice(&merged)));
            self.ranges.push(Range { merged_into: self.ranges.len(), ..range });
        }
        Ok(condition.map_or(JoinCondition::None, JoinCondition::On))
    }

    fn place_in(&self, side: &[Named<'a>], name: &Ident<'a>, required: bool) -> Result<Option<usize>> {
        for wanted in self.wanted_column(name).attempts() {
            let mut places = (0..side.len()).filter(|place| wanted.is(side[*place].name));
            let Some(place) = places.next() else { continue };
            if places.next().is_some() && !self.scoping.first_duplicate_wins {
                let message = format!("One side of the join has more than one column {}", name.text);
                return Err(Diagnostic::new("binding.ambiguous_column", message).at(name.span).hint("Join with ON."));
            }
            return Ok(Some(place));
        }
        if required {
            let message = format!("One side of the join has no column {}", name.text);
            return Err(Diagnostic::new("binding.unknown_column", message).at(name.span).hint("Join with ON."));
        }
        Ok(None)
    }

    /// The preserved side's value. Where the standard order holds, so does the standard type, the sides' common one,
    /// and an inner join takes the side that already has it.
    fn merged_value(&self, kind: JoinKind, left: Expr<'a>, right: Expr<'a>, span: Span) -> Result<Expr<'a>> {
        let (kept, other) = if kind == JoinKind::Right { (right, left) } else { (left, right) };
        let common = typing::common(self.options.source, kept.ty, other.ty);
        let has_it = |side: Expr<'_>| {
            side.ty.family == common.family
                && (!matches!(common.family, Family::Integer | Family::Float)
                    || common.size.is_none_or(|size| side.ty.size == Some(size)))
        };
        let retyped =
            self.scoping.using_order == UsingOrder::ListFirst && common.family != Family::Unknown && !has_it(kept);
        match kind {
            JoinKind::Inner if retyped && has_it(other) => Ok(other),
            _ if retyped || kind == JoinKind::Full => self.build(span).call("coalesce", &[kept, other]),
            _ => Ok(kept),
        }
    }

    fn arrange(&self, kind: JoinKind, mut sides: [Vec<Named<'a>>; 2], mut shared: Vec<Shared<'a>>) -> Vec<Named<'a>> {
        let order = self.scoping.using_order;
        let lead = usize::from(order == UsingOrder::PreservedFirst && kind == JoinKind::Right);
        let mut dropped = [vec![false; sides[0].len()], vec![false; sides[1].len()]];
        for Shared { places: [left, right], merged } in &shared {
            sides[0][*left] = *merged;
            (dropped[0][*left], dropped[1][*right]) = (order != UsingOrder::InPlace, true);
        }
        match order {
            UsingOrder::ListFirst => {}
            UsingOrder::PreservedFirst => shared.sort_by_key(|column| column.places[lead]),
            UsingOrder::InPlace => shared.clear(),
        }
        let rest =
            |side: usize| sides[side].iter().zip(&dropped[side]).filter(|(_, gone)| !**gone).map(|(kept, _)| *kept);
        shared.iter().map(|column| column.merged).chain(rest(lead)).chain(rest(1 - lead)).collect()
    }

    /// Adds `range`, which from now on answers for the unqualified names of the ranges since `start`.
    fn take_over(&mut self, start: usize, range: Range<'a>) {
        let index = self.ranges.len();
        self.ranges[start..].iter_mut().for_each(|part| part.merged_into = part.merged_into.min(index));
        self.ranges.push(range);
    }

    pub(super) fn alias_join(&mut self, alias: Alias<'a>, start: usize) -> Result<()> {
        let index = self.ranges.len();
        self.meter.charge(index - start)?;
        let mut columns = self.columns_between(start, index, alias.name.span)?;
        columns.iter_mut().zip(alias.columns).for_each(|(column, name)| column.name = self.fold(name));
        // SQLite keeps the inner names in scope.
        if !self.scoping.on_sees_all {
            self.ranges[start..].iter_mut().for_each(|part| part.hidden_by = part.hidden_by.min(index));
        }
        let columns = Columns::Listed(self.meter.arena.alloc_slice_copy(&columns));
        self.take_over(start, Range::new(self.fold(&alias.name), columns));
        Ok(())
    }
}
