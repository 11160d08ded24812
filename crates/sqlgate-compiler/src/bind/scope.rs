//! What is in scope, and finding a column in it.

use super::Binder;
use super::names::Wanted;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::dialect::scoping::Aliases;
use crate::tree::bound::{Expr, Field, Reference, Relation};
use crate::tree::expr::{Ident, Kind, Literal, Path};
use crate::tree::map::Map;

/// One item of a FROM clause, as names see it.
#[derive(Clone, Copy)]
pub(super) struct Range<'a> {
    /// What qualifies its columns; empty if nothing can.
    pub name: &'a str,
    /// Set for a table without an alias, which its schema may qualify too.
    pub schema: &'a str,
    pub columns: Columns<'a>,
    /// The range that has taken over its unqualified names: a USING join's, or an aliased join's.
    pub merged_into: usize,
    /// The aliased join that hides its name too.
    pub hidden_by: usize,
    /// It is a function's single value, which its name alone stands for.
    pub scalar: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Columns<'a> {
    Of(&'a Relation<'a>),
    Listed(&'a [Named<'a>]),
    /// What only the engine can work out, for want of a snapshot.
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) struct Named<'a> {
    pub name: &'a str,
    pub expr: Expr<'a>,
}

/// One enclosing SELECT.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    /// The ranges that the clause being bound can see.
    pub start: usize,
    pub end: usize,
    pub outputs: &'a [Output<'a>],
    /// Whether that clause can name the outputs.
    pub aliases: Aliases,
    pub group_keys: &'a [Expr<'a>],
}

/// A column of a select list.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    pub name: &'a str,
    pub rendered: &'a str,
    pub naming: Naming,
    pub expr: Expr<'a>,
}

/// Where an output's name comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    Alias,
    Column,
    Expression,
}

impl<'a> Range<'a> {
    pub fn new(name: &'a str, columns: Columns<'a>) -> Self {
        Self { name, schema: "", columns, merged_into: usize::MAX, hidden_by: usize::MAX, scalar: false }
    }

    pub fn relation(&self) -> Option<&'a Relation<'a>> {
        if let Columns::Of(relation) = self.columns { Some(relation) } else { None }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.columns, Columns::Unknown | Columns::Of(Relation { open: true, .. }))
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let (fields, listed): (&[Field<'a>], &[Named<'a>]) = match self.columns {
            Columns::Of(relation) => (relation.columns, &[]),
            Columns::Listed(listed) => (&[], listed),
            Columns::Unknown => (&[], &[]),
        };
        fields.iter().map(|field| field.name).chain(listed.iter().map(|named| named.name))
    }
}

impl<'a> Binder<'a> {
    /// Runs `bind` with a new, empty level as the innermost.
    pub fn in_level<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let start = self.ranges.len();
        self.levels.push(Level { start, end: start, outputs: &[], aliases: Aliases::Never, group_keys: &[] });
        let bound = bind(self)?;
        self.levels.pop();
        self.ranges.truncate(start);
        Ok(bound)
    }

    pub(super) fn update_level(&mut self, update: impl FnOnce(&mut Level<'a>)) {
        self.levels.last_mut().map(update);
    }

    /// Lets the innermost level see the ranges from `start` to `end`.
    pub(super) fn see(&mut self, start: usize, end: usize) {
        self.update_level(|level| (level.start, level.end) = (start, end));
    }

    /// The ranges in `start..end` whose columns can be named without a qualifier, in the order of `*`.
    pub(super) fn unqualified(&self, start: usize, end: usize) -> impl Iterator<Item = &Range<'a>> + Clone {
        self.ranges[start..end].iter().filter(move |range| range.merged_into >= end)
    }

    /// The ranges of `level` that `qualifier` names.
    fn qualified(&self, level: Level<'a>, qualifier: Path<'a>) -> Result<impl Iterator<Item = &Range<'a>> + Clone> {
        self.charge_search((level.end - level.start) / 4 + 1)?;
        let ranges = self.ranges[level.start..level.end].iter().filter(move |range| range.hidden_by >= level.end);
        let (schema, name) = match self.split_table_name(qualifier) {
            Some((schema, name)) => (schema.map(|schema| self.wanted_table(schema)), Some(self.wanted_table(name))),
            None => (None, None),
        };
        let name = name.and_then(|name| name.attempts().find(|name| ranges.clone().any(|range| name.is(range.name))));
        Ok(ranges.filter(move |range| {
            name.is_some_and(|name| name.is(range.name))
                && schema.is_none_or(|schema| schema.attempts().any(|schema| schema.is(range.schema)))
        }))
    }

    /// The nearest ranges that `qualifier` names. SQLite lets two tables share an alias.
    pub(super) fn find_ranges(&self, qualifier: Path<'a>) -> Result<Vec<Range<'a>>> {
        let mut levels = self.levels.iter().rev();
        loop {
            let Some(level) = levels.next() else { return Ok(Vec::new()) };
            let ranges: Vec<_> = self.qualified(*level, qualifier)?.copied().collect();
            if !ranges.is_empty() {
                return Ok(ranges);
            }
        }
    }

    pub(super) fn find_range(&self, qualifier: Path<'a>) -> Result<Option<Range<'a>>> {
        Ok(self.find_ranges(qualifier)?.first().copied())
    }

    /// The columns of `range` that `*` stands for.
    pub(super) fn star_columns(&self, range: &Range<'a>, span: Span, mut each: impl FnMut(Named<'a>)) -> Result<()> {
        self.meter.charge(range.names().size_hint().0 * 4)?;
        match range.columns {
            Columns::Of(relation) => {
                for field in relation.columns.iter().filter(|field| !field.is_implicit()) {
                    each(Named { name: field.name, expr: self.build(span).column(relation, field) });
                }
            }
            Columns::Listed(listed) => listed.iter().copied().for_each(each),
            Columns::Unknown => {}
        }
        Ok(())
    }

    /// What `path` names, if anything does.
    pub(super) fn find_column(&self, path: Path<'a>, span: Span) -> Result<Option<Expr<'a>>> {
        let Some((name, qualifier)) = path.split_last() else { return Ok(None) };
        let wanted = self.wanted_column(name);
        for (distance, level) in self.levels.iter().rev().enumerate() {
            if qualifier.is_empty() {
                if let Some(found) = self.find_in_level(*level, name, wanted, distance > 0)? {
                    return Ok(Some(found));
                }
                continue;
            }
            let mut ranges = self.qualified(*level, qualifier)?;
            if let Some(found) = self.find_among(ranges.clone(), wanted, span)? {
                return Ok(Some(found));
            }
            if let Some(open) = ranges.clone().find(|range| range.is_open() && self.options.snapshot.is_none()) {
                return Ok(Some(self.open_column(open.relation(), name)));
            }
            if !self.scoping.qualifier_falls_through && ranges.next().is_some() {
                break;
            }
        }
        Ok(None)
    }

    fn find_in_level(
        &self,
        level: Level<'a>,
        name: &Ident<'a>,
        wanted: Wanted<'a>,
        outer: bool,
    ) -> Result<Option<Expr<'a>>> {
        let is_key =
            |key: &&Expr<'a>| matches!(key.kind, Kind::Name(Reference::Column(_, field)) if wanted.is(field.name));
        let early = match level.aliases {
            Aliases::Never | Aliases::AfterColumns => None,
            Aliases::BeforeColumns => self.find_alias(level, wanted, name.span, outer)?,
            Aliases::AfterGroupKeys => {
                self.charge_search(level.group_keys.len() / 4)?;
                match level.group_keys.iter().find(is_key) {
                    Some(key) => Some(*key),
                    None => self.find_alias(level, wanted, name.span, outer)?,
                }
            }
        };
        if early.is_some() {
            return Ok(early);
        }
        match self.find_unqualified(level, name, wanted)? {
            None if level.aliases == Aliases::AfterColumns => self.find_alias(level, wanted, name.span, outer),
            found => Ok(found),
        }
    }

    /// The column of `level`'s own FROM that a bare `name` means.
    pub(super) fn find_unqualified(
        &self,
        level: Level<'a>,
        name: &Ident<'a>,
        wanted: Wanted<'a>,
    ) -> Result<Option<Expr<'a>>> {
        self.charge_search((level.end - level.start) / 4 + 1)?;
        let mut ranges = self.unqualified(level.start, level.end);
        match self.find_among(ranges.clone(), wanted, name.span)? {
            None if self.options.snapshot.is_none() && ranges.any(Range::is_open) => {
                Ok(Some(self.open_column(None, name)))
            }
            found => Ok(found),
        }
    }

    fn open_column(&self, relation: Option<&'a Relation<'a>>, name: &Ident<'a>) -> Expr<'a> {
        self.build(name.span).node(Kind::Name(Reference::Open(relation, self.alloc(self.folded(name)))))
    }

    fn find_among<'r>(
        &self,
        ranges: impl Iterator<Item = &'r Range<'a>> + Clone,
        wanted: Wanted<'a>,
        span: Span,
    ) -> Result<Option<Expr<'a>>>
    where
        'a: 'r,
    {
        let build = self.build(span);
        for wanted in wanted.attempts() {
            let mut found: Option<(&Range<'a>, Expr<'a>)> = None;
            for range in ranges.clone() {
                let mut offer = |expr| match found.replace((range, expr)) {
                    None => Ok(()),
                    Some((other, _)) => Err(ambiguous(wanted.text, other.name, range.name).at(span)),
                };
                match range.columns {
                    Columns::Of(relation) => {
                        self.charge_search(relation.columns.len() / 4)?;
                        let mut fields = relation.columns.iter().filter(|field| wanted.is(field.name));
                        fields.try_for_each(|field| offer(build.column(relation, field)))?;
                    }
                    Columns::Listed(listed) => {
                        self.charge_search(listed.len() / 4)?;
                        listed.iter().filter(|named| wanted.is(named.name)).try_for_each(|named| offer(named.expr))?;
                    }
                    Columns::Unknown => {}
                }
            }
            if let Some((_, expr)) = found {
                return Ok(Some(expr));
            }
        }
        Ok(self.find_row_id(ranges.filter_map(Range::relation), wanted.text, span))
    }

    fn find_row_id(
        &self,
        relations: impl Iterator<Item = &'a Relation<'a>>,
        name: &str,
        span: Span,
    ) -> Option<Expr<'a>> {
        self.scoping.row_id_names.iter().find(|known| known.eq_ignore_ascii_case(name))?;
        let mut ids = relations.filter_map(|relation| {
            Some((relation, relation.columns.iter().find(|field| field.column.is_some_and(|column| column.row_id))?))
        });
        let (relation, field) = ids.next()?;
        ids.next().is_none().then(|| self.build(span).column(relation, field))
    }

    /// An output named inside an expression. Its own expression stands in for it wherever that means the same.
    fn find_alias(&self, level: Level<'a>, wanted: Wanted<'a>, span: Span, outer: bool) -> Result<Option<Expr<'a>>> {
        let Some(index) = self.find_output(level.outputs, wanted, span)? else { return Ok(None) };
        let output = level.outputs[index];
        let plain = matches!(output.expr.kind, Kind::Name(Reference::Column(..) | Reference::Open(..)));
        if output.naming == Naming::Expression {
            return Ok(None);
        }
        // In a subquery, a copy of `count(*)` would count the subquery's rows.
        // And SQLite would take a copy of `2` for a position in `ORDER BY -k`.
        let position_like = self.scoping.aliases_in_where != Aliases::Never && may_be_number(output.expr);
        let by_name = !plain && (outer || (self.scoping.aliases_by_name || position_like) && !self.translating());
        if by_name && self.translating() {
            let message = format!("A subquery that names the outer alias {} cannot be translated", output.name);
            return Err(Diagnostic::new("capability.outer_alias", message).at(span).hint("Compute it in a CTE."));
        }
        let kind = if by_name { Kind::Name(Reference::Output(output.rendered)) } else { output.expr.kind };
        Ok(Some(self.alloc(crate::tree::expr::Expr { kind, span, ty: output.expr.ty })))
    }

    /// The place of the output called `wanted`. An alias beats a column that merely has the name.
    pub(super) fn find_output(&self, outputs: &[Output<'a>], wanted: Wanted<'a>, span: Span) -> Result<Option<usize>> {
        self.charge_search(outputs.len() / 2)?;
        for (wanted, aliased) in wanted.attempts().flat_map(|wanted| [(wanted, true), (wanted, false)]) {
            let fits = |output: &Output<'a>| wanted.is(output.name) && (output.naming == Naming::Alias) == aliased;
            let Some(first) = outputs.iter().position(fits) else { continue };
            let differs = |other: &Output<'a>| fits(other) && !self.is_same(other.expr, outputs[first].expr);
            if !self.scoping.first_duplicate_wins && outputs[first + 1..].iter().any(differs) {
                let message = format!("More than one result column is called {}", wanted.text);
                let error = Diagnostic::new("binding.ambiguous_column", message).at(span);
                return Err(error.hint("Give them different aliases, or qualify the name."));
            }
            return Ok(Some(first));
        }
        Ok(None)
    }

    fn is_same(&self, a: Expr<'a>, b: Expr<'a>) -> bool {
        match (a.kind, b.kind) {
            (Kind::Name(Reference::Column(r, f)), Kind::Name(Reference::Column(s, g))) => {
                r.id == s.id && std::ptr::eq(f, g)
            }
            (Kind::Name(Reference::Output(_)), _) => false,
            _ => a.span.text(self.sql) == b.span.text(self.sql),
        }
    }
}

fn may_be_number(expr: Expr<'_>) -> bool {
    let inner = if let Kind::Prefix(_, operand) | Kind::Collate(operand, _) = expr.kind { operand } else { expr };
    matches!(inner.kind, Kind::Literal(Literal::Number(_)) | Kind::Prefix(..) | Kind::Collate(..))
}

fn ambiguous(column: &str, one: &str, other: &str) -> Diagnostic {
    let error = Diagnostic::new("binding.ambiguous_column", format!("More than one column is called {column}"));
    if one == other || one.is_empty() || other.is_empty() {
        error.hint("Qualify it, or give the columns different aliases.")
    } else {
        error.hint(format!("Write {one}.{column} or {other}.{column}."))
    }
}
