//! Grouping: which expressions are keys, which columns stand outside any aggregate, and grouping sets.

use super::Translator;
use super::aggregate::AggregateInput;
use super::same::index_of;
use super::value::{Emitter, INTEGER, Term};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::meaning::Topic;
use crate::tree::bound::{Bound, Expr, Field, Reference, Relation, Select};
use crate::tree::expr::{Arg, Call, Ident, Kind, ListKind, Window};
use crate::types::Type;

/// On a target without GROUPING SETS, each set becomes a SELECT of its own, which reads the tables again.
const MAX_GROUPING_SETS: usize = 32;

/// One SELECT while it is translated.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub windows: &'a [(Ident<'a>, Window<'a, Bound>)],
    /// The expression being translated is evaluated after grouping, and is not inside an aggregate.
    pub grouped: bool,
    pub keys: Vec<Key<'a>>,
    /// The target is given several grouping sets at once.
    pub native_sets: bool,
    /// The columns that were read after grouping and are not keys.
    pub ungrouped_columns: Vec<Expr<'a>>,
    /// The SELECT has an aggregate.
    pub aggregated: bool,
    /// How often its own columns have been read.
    pub reads: usize,
}

/// A key of GROUP BY, as the source wrote it and as it was translated.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub written: Expr<'a>,
    pub term: Term<'a>,
    /// It belongs to the grouping set that is being translated. Otherwise it reads as NULL.
    pub active: bool,
}

/// Where a key of GROUP BY is repeated. MySQL recognises a computed key only as a whole item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occurrence {
    /// As a whole item of the select list.
    WholeItem,
    /// Inside a larger expression, in HAVING or in ORDER BY.
    Elsewhere,
}

impl<'a> Translator<'a, '_> {
    pub(super) fn column(&mut self, expr: Expr<'a>, relation: &Relation<'a>, field: &Field<'a>) -> Result<Term<'a>> {
        let emitter = self.emitter(expr.span);
        let found = self.columns.get(&(relation.id, field.rendered)).copied();
        let (term, depth) =
            found.ok_or_else(|| emitter.refuse(Topic::Queries, "A condition that reads a table joined later"))?;
        self.scopes_read.add(depth);
        let in_subquery = depth + 1 < self.scopes.len();
        let Some(scope) = self.scopes.get_mut(depth) else { return Ok(term) };
        scope.reads += 1;
        if !scope.grouped {
            return Ok(term);
        }
        match index_of(emitter.build.meter, scope.keys.iter().map(|key| key.written), expr)? {
            // A trimmed key is shown as `min(key)`. Inside a subquery, engines differ on which query that aggregate
            // belongs to.
            Some(_) if in_subquery && emitter.needs_trimming(term) => {
                Err(emitter.refuse(Topic::Aggregates, "A subquery that reads the text that its query is grouped by"))
            }
            Some(index) => value_of(emitter, scope, index, Occurrence::Elsewhere),
            None => {
                scope.ungrouped_columns.push(expr);
                Ok(term)
            }
        }
    }

    /// A column that only the engine can resolve, so that it may be any query's.
    pub(super) fn open_column(&mut self, expr: Expr<'a>) -> Term<'a> {
        self.scopes.last_mut().into_iter().for_each(|scope| scope.reads += 1);
        Term { as_stored: true, collated: true, ..Term::new(expr, Type::UNKNOWN) }
    }

    /// The value of `expr` after grouping, if it repeats a computed key of GROUP BY.
    pub(super) fn as_group_key(&self, expr: Expr<'a>, occurrence: Occurrence) -> Result<Option<Term<'a>>> {
        let simple = matches!(expr.kind, Kind::Name(Reference::Column(..)) | Kind::Literal(_));
        let Some(scope) = self.scopes.last().filter(|scope| scope.grouped && !simple) else { return Ok(None) };
        let index = index_of(self.binder.meter, scope.keys.iter().map(|key| key.written), expr)?;
        index.map(|index| value_of(self.emitter(expr.span), scope, index, occurrence)).transpose()
    }

    /// Runs `operands`, which translates those of an aggregate.
    pub(super) fn over_group<T>(
        &mut self,
        emitter: Emitter<'a>,
        operands: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let depth = self.scopes.len().saturating_sub(1);
        let misplaced = || emitter.refuse(Topic::Aggregates, "An aggregate in this place");
        let scope = self.scopes.last_mut().filter(|scope| scope.grouped).ok_or_else(misplaced)?;
        let reads = scope.reads;
        scope.grouped = false;
        scope.aggregated = true;
        let (result, scopes_read) = self.tracking_scopes_read(|this| this.for_grouping(emitter, operands))?;
        self.scopes[depth].grouped = true;
        // Engines differ on which query such an aggregate belongs to.
        if scopes_read.any_outside(depth) && self.scopes[depth].reads == reads {
            return Err(emitter.refuse(Topic::Aggregates, "An aggregate of an enclosing query's columns"));
        }
        Ok(result)
    }

    /// Runs `translate`, which translates a key or an aggregate's operands.
    fn for_grouping<T>(&mut self, emitter: Emitter<'a>, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.query_count;
        let result = translate(self)?;
        if self.query_count > before && !emitter.target.groups_by_subqueries {
            return Err(emitter.refuse(Topic::Aggregates, "A subquery in GROUP BY or inside an aggregate"));
        }
        Ok(result)
    }

    /// `GROUPING(a, b)`: a bit for each key that the row is a total over.
    pub(super) fn grouping(&mut self, emitter: Emitter<'a>, call: &'a Call<'a, Bound>) -> Result<Term<'a>> {
        let no_key = || emitter.refuse(Topic::Aggregates, "GROUPING of what is not a key");
        let scope = self.scopes.last().ok_or_else(no_key)?;
        call.values().try_fold(emitter.int(0), |bits, value| {
            let index =
                index_of(emitter.build.meter, scope.keys.iter().map(|key| key.written), value)?.ok_or_else(no_key)?;
            let Key { term, active, .. } = scope.keys[index];
            let bit = match scope.native_sets {
                true => Term {
                    nullable: false,
                    ..AggregateInput::all(emitter).apply("grouping", INTEGER, &[Arg::Value(term.expr)], &[term])?
                },
                false => emitter.int((!active).into()),
            };
            emitter.calculate(Op::Add, bit, emitter.times(bits, 2)?)
        })
    }

    /// The distinct keys of `select`, and its grouping sets as indexes into them. `ROLLUP (a, b)` gives `[0, 1]`, `[0]`
    /// and `[]`.
    pub(super) fn grouping_sets(
        &mut self,
        emitter: Emitter<'a>,
        select: &Select<'a>,
    ) -> Result<(Vec<Key<'a>>, Vec<Vec<usize>>)> {
        let mut keys = Vec::new();
        let Some(group_by) = select.group_by else { return Ok((keys, vec![Vec::new()])) };
        let kind = match group_by.suffix {
            None => ListKind::Tuple,
            Some("WITH ROLLUP") => ListKind::Rollup,
            Some(_) => ListKind::Cube,
        };
        let mut sets = self.sets_of(emitter, select, (kind, group_by.keys), &mut keys)?;
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        if group_by.distinct {
            sets.sort_unstable();
            sets.dedup();
        }
        Ok((keys, sets))
    }

    fn sets_of(
        &mut self,
        emitter: Emitter<'a>,
        select: &Select<'a>,
        (kind, list): (ListKind, &'a [Expr<'a>]),
        keys: &mut Vec<Key<'a>>,
    ) -> Result<Vec<Vec<usize>>> {
        let mut sets = if kind == ListKind::GroupingSets { Vec::new() } else { vec![Vec::new()] };
        for element in list {
            let own = match element.kind {
                Kind::List(kind, list) => {
                    emitter.build.meter.descend(|| self.sets_of(emitter, select, (kind, list), keys))?
                }
                _ => vec![vec![self.index_of_key(emitter, select, element, keys)?]],
            };
            let joined = |sets: &[Vec<usize>]| -> Vec<_> {
                sets.iter().flat_map(|set| own.iter().map(move |more| [&set[..], more].concat())).collect()
            };
            sets = match kind {
                ListKind::Tuple | ListKind::Row => joined(&sets),
                ListKind::Rollup => [joined(&sets[..1]), sets].concat(),
                ListKind::Cube => [joined(&sets), sets].concat(),
                ListKind::GroupingSets => [sets, own].concat(),
            };
            emitter.build.meter.charge(sets.iter().map(Vec::len).sum::<usize>() / 8)?;
            if sets.len() > MAX_GROUPING_SETS {
                return Err(
                    emitter.refuse(Topic::Aggregates, format_args!("Grouping by more than {MAX_GROUPING_SETS} sets"))
                );
            }
        }
        Ok(sets)
    }

    fn index_of_key(
        &mut self,
        emitter: Emitter<'a>,
        select: &Select<'a>,
        key: Expr<'a>,
        keys: &mut Vec<Key<'a>>,
    ) -> Result<usize> {
        let written = match key.kind {
            Kind::Name(Reference::Position(index)) => select.items.get(index).map_or(key, |item| item.expr),
            _ => key,
        };
        if let Some(index) = index_of(emitter.build.meter, keys.iter().map(|key| key.written), written)? {
            return Ok(index);
        }
        let term = self.for_grouping(emitter, |this| this.key(written))?;
        if term.volatile_calls != 0 {
            return Err(emitter.repeats_volatile());
        }
        keys.push(Key { written, term, active: true });
        Ok(keys.len() - 1)
    }
}

fn value_of<'a>(emitter: Emitter<'a>, scope: &Scope<'a>, index: usize, occurrence: Occurrence) -> Result<Term<'a>> {
    let Key { term, active, .. } = scope.keys[index];
    let unmatched =
        occurrence == Occurrence::Elsewhere && !emitter.target.matches_grouped_expressions && is_computed(term)
            || emitter.needs_trimming(term);
    match active {
        false => Ok(emitter.null(term.ty)),
        true if scope.native_sets => Ok(term.or_null()),
        // The target would not see that this is the key, so it gets `min(key)`, which is the same value.
        true if unmatched => Ok(Term { nullable: term.nullable, ..AggregateInput::all(emitter).extreme("min", term)? }),
        true => Ok(term),
    }
}

pub(super) fn is_computed(key: Term<'_>) -> bool {
    !key.constant && !matches!(key.expr.kind, Kind::Name(_))
}
