//! FROM: the columns that come into scope, and the joins that the target lacks.

use super::Translator;
use super::output::{Output, read};
use super::value::{Term, Writer};
use crate::authorize::{Visibility, conjuncts};
use crate::diagnostic::Result;
use crate::dialect::behaviour::Decimals;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Op};
use crate::schema::{Collation, Column, TableKind};
use crate::tree::bound::{Derived, Expr, Field, From, Join, JoinCondition, Relation, TableScan};
use crate::tree::expr::{JoinKind, Kind, SetOperator};
use crate::types::{Family, Type};

/// A translated FROM, with the relations of the source that it holds.
pub(super) struct Source<'a> {
    pub from: &'a From<'a>,
    pub relations: Vec<&'a Relation<'a>>,
}

impl<'a> Translator<'a, '_> {
    pub(super) fn from(&mut self, w: Writer<'a>, from: &'a From<'a>, applied: bool) -> Result<Source<'a>> {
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
                    ..table_column(w, field, reference)
                };
                self.enter(w, relation, column, &[])?;
                (From::Table(w.build.alloc(TableScan { only: scan.only && w.has(Feature::Only), ..*scan })), *relation)
            }
            From::OneRow(relation) => (*from, relation),
            From::Cte(name, relation) => {
                let columns =
                    self.ctes.get(name).cloned().ok_or_else(|| w.refuse(Topic::Queries, "This form of recursion"))?;
                self.enter(w, relation, |_, reference| Term::new(reference, Type::UNKNOWN), &columns)?;
                (*from, relation)
            }
            From::Derived(derived) => (self.derived(w, derived, applied)?, derived.relation),
            From::Join(join) => return w.build.meter.descend(|| self.join(self.writer(join.span), join)),
            From::Table(_) => return Err(w.refuse(Topic::Queries, "A sample of a table")),
            From::Function(_) => return Err(w.refuse(Topic::Queries, "A function in FROM")),
            From::Pivot(_) => return Err(w.refuse(Topic::Aggregates, "PIVOT or UNPIVOT")),
        };
        Ok(Source { from: w.build.alloc(from), relations: vec![relation] })
    }

    /// Brings the columns of `relation` into scope. Those that `known` lacks are as `otherwise` says.
    fn enter(
        &mut self,
        w: Writer<'a>,
        relation: &'a Relation<'a>,
        otherwise: impl Fn(&Field<'a>, Expr<'a>) -> Term<'a>,
        known: &[Term<'a>],
    ) -> Result<()> {
        w.build.meter.charge(relation.columns.len())?;
        let known = if relation.open { &[] } else { known };
        for (place, field) in relation.columns.iter().enumerate() {
            let reference = w.build.column(relation, field);
            let term =
                known.get(place).map_or_else(|| otherwise(field, reference), |column| read(w, *column, reference));
            self.columns.insert((relation.id, field.rendered), (term, self.scopes.len().saturating_sub(1)));
        }
        Ok(())
    }

    fn derived(&mut self, w: Writer<'a>, derived: &'a Derived<'a>, applied: bool) -> Result<From<'a>> {
        let (output, reach) = self.reaching(|this| this.query(derived.query))?;
        let own = self.scopes.len().saturating_sub(1);
        let lateral = (derived.lateral || applied) && reach <= own;
        if reach < own && !lateral && !(w.target.correlated_derived)(w.server) {
            return Err(w.refuse(Topic::Queries, "A subquery in FROM that reads an enclosing query"));
        }
        let names: Vec<_> = derived.relation.columns.iter().map(|field| field.rendered).collect();
        let output = if derived.relation.open { output } else { self.renamed(w, output, &names)? };
        self.enter(w, derived.relation, |_, reference| Term::new(reference, Type::UNKNOWN), &output.columns)?;
        let columns = if derived.relation.open { derived.columns } else { &[] };
        Ok(From::Derived(w.build.alloc(Derived { lateral, query: w.build.alloc(output.query), columns, ..*derived })))
    }

    fn join(&mut self, w: Writer<'a>, join: &'a Join<'a>) -> Result<Source<'a>> {
        let before = self.draws;
        let (left, mut right) = (self.from(w, join.left, false)?, self.from(w, join.right, join.kind.is_apply())?);
        let on = match join.condition {
            JoinCondition::None => None,
            JoinCondition::On(on) if join.kind == JoinKind::Inner || w.target.outer_semijoins => {
                Some(self.condition(on)?)
            }
            JoinCondition::On(on) => Some(self.without_semijoins(w, on)?),
            JoinCondition::Using(_) | JoinCondition::Natural => return Err(w.refuse(Topic::Queries, "This join")),
        };
        let mut kind = match join.kind {
            // CROSS JOIN would fix the order of the plan on one engine.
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
        let outer = [matches!(kind, JoinKind::Right | JoinKind::Full), matches!(kind, JoinKind::Left | JoinKind::Full)];
        if let From::Derived(derived @ Derived { lateral: true, .. }) = right.from
            && !w.has(Feature::Lateral)
        {
            if !w.has(Feature::Apply) || on.is_some_and(|on| on.known != Some(1)) || outer[0] {
                return Err(w.refuse(Topic::Queries, "A lateral subquery"));
            }
            right.from = w.build.alloc(From::Derived(w.build.alloc(Derived { lateral: false, ..**derived })));
            (kind, condition) =
                (if outer[1] { JoinKind::OuterApply } else { JoinKind::CrossApply }, JoinCondition::None);
        }
        let joined = |kind| {
            w.build.alloc(From::Join(w.build.alloc(Join {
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
        let native = w.has(Feature::FullJoin) && (!w.target.full_join_needs_equality || on.is_some_and(equates));
        let from = match kind {
            JoinKind::Full if !native && self.draws > before => return Err(w.repeats_volatile()),
            JoinKind::Full if !native => self.full_join(w, joined(JoinKind::Left), [&left, &right], on)?,
            _ => joined(kind),
        };
        for (side, _) in [&left, &right].into_iter().zip(outer).filter(|(_, outer)| *outer) {
            self.update_columns(w, &side.relations, Term::or_null)?;
        }
        let mut relations = left.relations;
        relations.append(&mut right.relations);
        Ok(Source { from, relations })
    }

    /// `on`, with each part that holds a subquery inside a `CASE`, where no planner makes a join of it.
    fn without_semijoins(&mut self, w: Writer<'a>, on: Expr<'a>) -> Result<Term<'a>> {
        conjuncts(Some(on)).try_fold(w.truth(true), |all, part| {
            let before = self.queries;
            let part = self.condition(part)?;
            w.and(all, if self.queries > before { w.is_true(part)? } else { part })
        })
    }

    fn update_columns(
        &mut self,
        w: Writer<'a>,
        relations: &[&'a Relation<'a>],
        mut change: impl FnMut(Term<'a>) -> Term<'a>,
    ) -> Result<()> {
        for relation in relations {
            w.build.meter.charge(relation.columns.len() + 1)?;
            for field in relation.columns {
                self.columns.entry((relation.id, field.rendered)).and_modify(|(term, _)| *term = change(*term));
            }
        }
        Ok(())
    }

    /// The left join, and then the right side's rows that it leaves out, as one subquery that the columns of both
    /// sides are read from.
    fn full_join(
        &mut self,
        w: Writer<'a>,
        left_join: &'a From<'a>,
        sides: [&Source<'a>; 2],
        on: Option<Term<'a>>,
    ) -> Result<&'a From<'a>> {
        let relations = [&sides[0].relations[..], &sides[1].relations].concat();
        if relations.iter().any(|relation| relation.open) {
            return Err(w.mismatch(Topic::Queries, "FULL JOIN", &[Term::new(w.int(0).expr, Type::UNKNOWN)]));
        }
        let mut columns = Vec::new();
        self.update_columns(w, &relations, |term| *columns.push_mut(term))?;
        let lefts = sides[0].relations.iter().map(|relation| relation.columns.len()).sum();
        let mut unmatched = columns.clone();
        for column in &mut unmatched[..lefts] {
            *column = w.null(column.ty);
        }
        let matched = Output::select(w, &[w.int(1)], &[], Some(sides[0].from), on).exists(w);
        let branches = [
            Output::select(w, &columns, &[], Some(left_join), None),
            Output::select(w, &unmatched, &[], Some(sides[1].from), Some(w.not(matched)?)),
        ];
        let whole = self.combine(w, SetOperator::Union, true, branches)?;
        // This SELECT's own columns are no correlation.
        let reach = std::mem::replace(&mut self.reach, usize::MAX);
        let (from, columns) = self.derive(w, whole)?;
        self.reach = reach;
        let mut columns = columns.into_iter();
        self.update_columns(w, &relations, |old| columns.next().unwrap_or(old))?;
        Ok(from)
    }
}

fn table_column<'a>(w: Writer<'a>, field: &Field<'a>, reference: Expr<'a>) -> Term<'a> {
    let ty = match field.ty.family {
        Family::TimestampTz if !w.target.zones_are_local => Type::of(Family::Other),
        // The target's own intervals are not the microseconds that stand for one here.
        Family::Interval => Type::of(Family::Other),
        _ => field.ty,
    };
    let stated = field.column.and_then(|column| column.collation);
    let collation = stated.or(ty.family.is_text().then_some(w.target.collation));
    let collation = collation.filter(|_| ty.family.is_text() || ty.family == Family::Other);
    Term {
        raw: true,
        affinity: true,
        collated: true,
        loose: collation.is_some_and(|collation| collation != Collation::Exact),
        foreign_collation: collation.is_some_and(|collation| collation != w.source.collation),
        unbounded: ty.family.is_text()
            && !w.target.sorts_unbounded_text
            && field.column.is_some_and(|column| column.type_name.to_ascii_uppercase().starts_with("BLOB")),
        unsigned: ty.family == Family::Integer
            && w.target.unsigned_results
            && field.column.is_some_and(|column| column.type_name.contains("unsigned") || column.type_name == "year"),
        float: ty.family == Family::Decimal && w.target.decimals == Decimals::Floats,
        ..Term::new(reference, ty)
    }
}
