//! FROM: the columns that come into scope, and the joins that the target lacks.

use super::Translator;
use super::output::{Output, read};
use super::value::{Emitter, Term};
use crate::authorize::{Visibility, conjuncts};
use crate::diagnostic::Result;
use crate::dialect::behaviour::Decimals;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Op};
use crate::schema::{Collation, Column, TableKind};
use crate::tree::bound::{Derived, Expr, Field, From, Join, JoinCondition, Relation, TableScan};
use crate::tree::expr::{JoinKind, Kind, Lateral};
use crate::types::{Family, Type};

/// A translated FROM, with the relations of the source that it holds.
pub(super) struct TranslatedFrom<'a> {
    pub from: &'a From<'a>,
    pub relations: Vec<&'a Relation<'a>>,
}

impl<'a> Translator<'a, '_> {
    pub(super) fn from(
        &mut self,
        emitter: Emitter<'a>,
        from: &'a From<'a>,
        lateral: Lateral,
    ) -> Result<TranslatedFrom<'a>> {
        let (from, relation) = match *from {
            From::Table(scan @ TableScan { sample: None, relation, .. }) => {
                let options = self.binder.options;
                // A mask can make NULL of any value, and only a table's constraints are enforced.
                let required = |column: &Column| {
                    relation.table.zip(options.snapshot).is_some_and(|(table, snapshot)| {
                        !column.nullable
                            && matches!(
                                table.kind,
                                TableKind::Table | TableKind::PartitionedTable | TableKind::Partition
                            )
                            && options.grant.visibility(table, column, snapshot) == Visibility::Visible
                    })
                };
                let column = |field: &Field<'a>, reference| Term {
                    nullable: !field.column.is_some_and(required),
                    ..table_column(emitter, field, reference)
                };
                self.enter(emitter, relation, column, &[])?;
                let only = scan.only && emitter.has(Feature::Only);
                (From::Table(emitter.build.alloc(TableScan { only, ..*scan })), *relation)
            }
            From::OneRow(relation) => (*from, relation),
            From::Cte(name, relation) => {
                let columns = self
                    .ctes
                    .get(name)
                    .cloned()
                    .ok_or_else(|| emitter.refuse(Topic::Queries, "This form of recursion"))?;
                self.enter(emitter, relation, |_, reference| Term::new(reference, Type::UNKNOWN), &columns)?;
                (*from, relation)
            }
            From::Derived(derived) => (self.derived(emitter, derived, lateral)?, derived.relation),
            From::Join(join) => return emitter.build.meter.descend(|| self.join(self.emitter(join.span), join)),
            From::Table(_) => return Err(emitter.refuse(Topic::Queries, "A sample of a table")),
            From::Function(_) => return Err(emitter.refuse(Topic::Queries, "A function in FROM")),
            From::Pivot(_) => return Err(emitter.refuse(Topic::Aggregates, "PIVOT or UNPIVOT")),
        };
        Ok(TranslatedFrom { from: emitter.build.alloc(from), relations: vec![relation] })
    }

    /// Brings the columns of `relation` into scope. `known` are the terms of its query's columns, if it has a query,
    /// and `otherwise` makes the term for any other column.
    fn enter(
        &mut self,
        emitter: Emitter<'a>,
        relation: &'a Relation<'a>,
        otherwise: impl Fn(&Field<'a>, Expr<'a>) -> Term<'a>,
        known: &[Term<'a>],
    ) -> Result<()> {
        emitter.build.meter.charge(relation.columns.len())?;
        let known = if relation.open { &[] } else { known };
        for (index, field) in relation.columns.iter().enumerate() {
            let reference = emitter.build.column(relation, field);
            let term = known
                .get(index)
                .map_or_else(|| otherwise(field, reference), |column| read(emitter, *column, reference));
            self.columns.insert((relation.id, field.rendered), (term, self.scopes.len().saturating_sub(1)));
        }
        Ok(())
    }

    fn derived(&mut self, emitter: Emitter<'a>, derived: &'a Derived<'a>, lateral: Lateral) -> Result<From<'a>> {
        let (output, scopes_read) = self.tracking_scopes_read(|this| this.query(derived.query))?;
        let own = self.scopes.len().saturating_sub(1);
        let lateral = (derived.lateral || lateral == Lateral::Implied) && scopes_read.any_outside(own + 1);
        if scopes_read.any_outside(own) && !lateral && !(emitter.target.correlated_derived)(emitter.server) {
            return Err(emitter.refuse(Topic::Queries, "A subquery in FROM that reads an enclosing query"));
        }
        let names: Vec<_> = derived.relation.columns.iter().map(|field| field.rendered).collect();
        let output = if derived.relation.open { output } else { self.renamed(emitter, output, &names)? };
        self.enter(emitter, derived.relation, |_, reference| Term::new(reference, Type::UNKNOWN), &output.columns)?;
        let columns = if derived.relation.open { derived.columns } else { &[] };
        Ok(From::Derived(emitter.build.alloc(Derived {
            lateral,
            query: emitter.build.alloc(output.query),
            columns,
            ..*derived
        })))
    }

    fn join(&mut self, emitter: Emitter<'a>, join: &'a Join<'a>) -> Result<TranslatedFrom<'a>> {
        let before = self.volatile_call_count;
        let left = self.from(emitter, join.left, Lateral::AsWritten)?;
        let mut right = self.from(emitter, join.right, join.kind.right_side())?;
        let on = match join.condition {
            JoinCondition::None => None,
            JoinCondition::On(on) if join.kind == JoinKind::Inner || emitter.target.outer_semijoins => {
                Some(self.condition(on)?)
            }
            JoinCondition::On(on) => Some(self.without_semijoins(emitter, on)?),
            JoinCondition::Using(_) | JoinCondition::Natural => return Err(emitter.refuse(Topic::Queries, "This join")),
        };
        let mut kind = match join.kind {
            // SQLite's planner never reorders a CROSS JOIN, so a comma is written instead.
            JoinKind::Cross | JoinKind::Comma | JoinKind::Inner | JoinKind::CrossApply => {
                if on.is_some() {
                    JoinKind::Inner
                } else {
                    JoinKind::Comma
                }
            }
            JoinKind::OuterApply => JoinKind::Left,
            kind => kind,
        };
        let mut condition = on.map_or(JoinCondition::None, |on| JoinCondition::On(on.expr));
        let left_is_nullable = matches!(kind, JoinKind::Right | JoinKind::Full);
        let right_is_nullable = matches!(kind, JoinKind::Left | JoinKind::Full);
        if let From::Derived(derived @ Derived { lateral: true, .. }) = right.from
            && !emitter.has(Feature::Lateral)
        {
            if !emitter.has(Feature::Apply) || on.is_some_and(|on| on.known != Some(1)) || left_is_nullable {
                return Err(emitter.refuse(Topic::Queries, "A lateral subquery"));
            }
            right.from =
                emitter.build.alloc(From::Derived(emitter.build.alloc(Derived { lateral: false, ..**derived })));
            kind = if right_is_nullable { JoinKind::OuterApply } else { JoinKind::CrossApply };
            condition = JoinCondition::None;
        }
        let joined = |kind| {
            emitter.build.alloc(From::Join(emitter.build.alloc(Join {
                kind,
                left: left.from,
                right: right.from,
                condition,
                span: join.span,
            })))
        };
        let equates = |on: Term<'a>| {
            conjuncts(Some(on.expr)).any(|part| matches!(part.kind, Kind::Binary(op, a, b) if op.op == Op::Eq && ![a, b].iter().any(|side| matches!(side.kind, Kind::Literal(_)))))
        };
        let native =
            emitter.has(Feature::FullJoin) && (!emitter.target.full_join_needs_equality || on.is_some_and(equates));
        let from = match kind {
            JoinKind::Full if !native && self.volatile_call_count > before => return Err(emitter.repeats_volatile()),
            JoinKind::Full if !native => self.full_join(emitter, joined(JoinKind::Left), [&left, &right], on)?,
            _ => joined(kind),
        };
        if left_is_nullable {
            self.update_columns(emitter, &left.relations, Term::or_null)?;
        }
        if right_is_nullable {
            self.update_columns(emitter, &right.relations, Term::or_null)?;
        }
        let mut relations = left.relations;
        relations.append(&mut right.relations);
        Ok(TranslatedFrom { from, relations })
    }

    /// `on`, with each part that holds a subquery wrapped in a `CASE`. MySQL would otherwise turn the subquery into a
    /// semijoin, which in an outer join matches rows that it should not.
    fn without_semijoins(&mut self, emitter: Emitter<'a>, on: Expr<'a>) -> Result<Term<'a>> {
        conjuncts(Some(on)).try_fold(emitter.truth(true), |all, part| {
            let before = self.query_count;
            let part = self.condition(part)?;
            emitter.and(all, if self.query_count > before { emitter.is_true(part)? } else { part })
        })
    }

    fn update_columns(
        &mut self,
        emitter: Emitter<'a>,
        relations: &[&'a Relation<'a>],
        mut change: impl FnMut(Term<'a>) -> Term<'a>,
    ) -> Result<()> {
        for relation in relations {
            emitter.build.meter.charge(relation.columns.len() + 1)?;
            for field in relation.columns {
                self.columns.entry((relation.id, field.rendered)).and_modify(|(term, _)| *term = change(*term));
            }
        }
        Ok(())
    }

    /// FULL JOIN for a target that lacks it: the left join, `UNION ALL` the right side's unmatched rows. That becomes
    /// one subquery, from which the columns of both sides are then read.
    fn full_join(
        &mut self,
        emitter: Emitter<'a>,
        left_join: &'a From<'a>,
        sides: [&TranslatedFrom<'a>; 2],
        on: Option<Term<'a>>,
    ) -> Result<&'a From<'a>> {
        let relations = [&sides[0].relations[..], &sides[1].relations].concat();
        if relations.iter().any(|relation| relation.open) {
            return Err(emitter.mismatch(
                Topic::Queries,
                "FULL JOIN",
                &[Term::new(emitter.int(0).expr, Type::UNKNOWN)],
            ));
        }
        let mut columns = Vec::new();
        self.update_columns(emitter, &relations, |term| *columns.push_mut(term))?;
        let lefts = sides[0].relations.iter().map(|relation| relation.columns.len()).sum();
        let mut unmatched = columns.clone();
        for column in &mut unmatched[..lefts] {
            *column = emitter.null(column.ty);
        }
        let matched = Output::select(emitter, &[emitter.int(1)], &[], Some(sides[0].from), on).exists(emitter);
        let branches = [
            Output::select(emitter, &columns, &[], Some(left_join), None),
            Output::select(emitter, &unmatched, &[], Some(sides[1].from), Some(emitter.not(matched)?)),
        ];
        let whole = self.union_all(emitter, branches)?;
        // The union reads only this SELECT's own tables, which must not count as a correlation.
        let scopes_read = std::mem::take(&mut self.scopes_read);
        let (from, columns) = self.as_derived_table(emitter, whole)?;
        self.scopes_read = scopes_read;
        let mut columns = columns.into_iter();
        self.update_columns(emitter, &relations, |old| columns.next().unwrap_or(old))?;
        Ok(from)
    }
}

/// A column of one of the target's tables, with what the catalog says about its values.
fn table_column<'a>(emitter: Emitter<'a>, field: &Field<'a>, reference: Expr<'a>) -> Term<'a> {
    let ty = match field.ty.family {
        Family::TimestampTz if !emitter.target.zones_are_local => Type::of(Family::Other),
        // Translation holds an interval as a number of microseconds, and a column of intervals is not that.
        Family::Interval => Type::of(Family::Other),
        _ => field.ty,
    };
    let stated = field.column.and_then(|column| column.collation);
    let collation = stated.or(ty.family.is_text().then_some(emitter.target.collation));
    let collation = collation.filter(|_| ty.family.is_text() || ty.family == Family::Other);
    Term {
        as_stored: true,
        affinity: true,
        collated: true,
        inexact_collation: collation.is_some_and(|collation| collation != Collation::Exact),
        foreign_collation: collation.is_some_and(|collation| collation != emitter.source.collation),
        unbounded: ty.family.is_text()
            && !emitter.target.sorts_unbounded_text
            && field.column.is_some_and(|column| column.type_name.to_ascii_uppercase().starts_with("BLOB")),
        unsigned: ty.family == Family::Integer
            && emitter.target.unsigned_results
            && field.column.is_some_and(|column| column.type_name.contains("unsigned") || column.type_name == "year"),
        held_as_float: ty.family == Family::Decimal && emitter.target.decimals == Decimals::Floats,
        ..Term::new(reference, ty)
    }
}
