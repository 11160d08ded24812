//! Grouping: which expressions are keys, which columns stand outside any aggregate, and grouping sets.

use super::Translator;
use super::aggregate::Rows;
use super::same::place_of;
use super::value::{INTEGER, Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::dialect::meaning::Topic;
use crate::tree::bound::{Bound, Expr, Field, Reference, Relation, Select};
use crate::tree::expr::{Arg, Call, Ident, Kind, ListKind, Window};
use crate::types::Type;

/// Each set that the target cannot group by itself reads the tables again.
const MOST_SETS: usize = 32;

/// One SELECT while it is translated.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub windows: &'a [(Ident<'a>, Window<'a, Bound>)],
    /// The clause is evaluated after grouping, and this is not inside an aggregate.
    pub grouped: bool,
    pub keys: Vec<Key<'a>>,
    /// The target is given several grouping sets at once.
    pub native_sets: bool,
    /// The columns that were read after grouping and are not keys.
    pub bare: Vec<Expr<'a>>,
    pub aggregated: bool,
    /// How often its own columns have been read.
    pub reads: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub written: Expr<'a>,
    pub term: Term<'a>,
    /// It is in the grouping set at hand.
    pub active: bool,
}

impl<'a> Translator<'a, '_> {
    pub(super) fn column(&mut self, expr: Expr<'a>, relation: &Relation<'a>, field: &Field<'a>) -> Result<Term<'a>> {
        let w = self.writer(expr.span);
        let found = self.columns.get(&(relation.id, field.rendered)).copied();
        let (term, depth) =
            found.ok_or_else(|| w.refuse(Topic::Queries, "A condition that reads a table joined later"))?;
        self.reach = self.reach.min(depth);
        let in_subquery = depth + 1 < self.scopes.len();
        let Some(scope) = self.scopes.get_mut(depth) else { return Ok(term) };
        scope.reads += 1;
        if !scope.grouped {
            return Ok(term);
        }
        match place_of(w.build.meter, scope.keys.iter().map(|key| key.written), expr)? {
            // Its value is an aggregate's, and engines differ on which query that would belong to.
            Some(_) if in_subquery && w.needs_trimming(term) => {
                Err(w.refuse(Topic::Aggregates, "A subquery that reads the text that its query is grouped by"))
            }
            Some(place) => value_of(w, scope, place, false),
            None => {
                scope.bare.push(expr);
                Ok(term)
            }
        }
    }

    /// A column that only the engine can resolve, so that it may be any query's.
    pub(super) fn open_column(&mut self, expr: Expr<'a>) -> Term<'a> {
        self.scopes.last_mut().into_iter().for_each(|scope| scope.reads += 1);
        Term { raw: true, collated: true, ..Term::new(expr, Type::UNKNOWN) }
    }

    /// The value of `expr` if it is a key other than a column. With `whole` it is an item of the select list.
    pub(super) fn grouped(&self, expr: Expr<'a>, whole: bool) -> Result<Option<Term<'a>>> {
        let simple = matches!(expr.kind, Kind::Name(Reference::Column(..)) | Kind::Literal(_));
        let Some(scope) = self.scopes.last().filter(|scope| scope.grouped && !simple) else { return Ok(None) };
        let place = place_of(self.binder.meter, scope.keys.iter().map(|key| key.written), expr)?;
        place.map(|place| value_of(self.writer(expr.span), scope, place, whole)).transpose()
    }

    /// Runs `operands`, which translates those of an aggregate.
    pub(super) fn over_group<T>(&mut self, w: Writer<'a>, operands: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.scopes.len().saturating_sub(1);
        let misplaced = || w.refuse(Topic::Aggregates, "An aggregate in this place");
        let scope = self.scopes.last_mut().filter(|scope| scope.grouped).ok_or_else(misplaced)?;
        let reads = scope.reads;
        (scope.grouped, scope.aggregated) = (false, true);
        let (result, reach) = self.reaching(|this| this.for_grouping(w, operands))?;
        self.scopes[depth].grouped = true;
        // Engines differ on which query such an aggregate belongs to.
        if reach < depth && self.scopes[depth].reads == reads {
            return Err(w.refuse(Topic::Aggregates, "An aggregate of an enclosing query's columns"));
        }
        Ok(result)
    }

    /// Runs `translate`, which translates a key or an aggregate's operands.
    fn for_grouping<T>(&mut self, w: Writer<'a>, translate: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.queries;
        let result = translate(self)?;
        if self.queries > before && !w.target.groups_by_subqueries {
            return Err(w.refuse(Topic::Aggregates, "A subquery in GROUP BY or inside an aggregate"));
        }
        Ok(result)
    }

    /// `GROUPING(a, b)`: a bit for each key that the row is a total over.
    pub(super) fn grouping(&mut self, w: Writer<'a>, call: &'a Call<'a, Bound>) -> Result<Term<'a>> {
        let no_key = || w.refuse(Topic::Aggregates, "GROUPING of what is not a key");
        let scope = self.scopes.last().ok_or_else(no_key)?;
        call.values().try_fold(w.int(0), |bits, value| {
            let place = place_of(w.build.meter, scope.keys.iter().map(|key| key.written), value)?.ok_or_else(no_key)?;
            let Key { term, active, .. } = scope.keys[place];
            let bit = match scope.native_sets {
                true => Term {
                    nullable: false,
                    ..Rows::all(w).apply("grouping", INTEGER, &[Arg::Value(term.expr)], &[term])?
                },
                false => w.int((!active).into()),
            };
            w.calculate(Op::Add, bit, w.times(bits, 2)?)
        })
    }

    /// The distinct keys of `select`, and its grouping sets as places among them.
    pub(super) fn grouping_sets(
        &mut self,
        w: Writer<'a>,
        select: &Select<'a>,
    ) -> Result<(Vec<Key<'a>>, Vec<Vec<usize>>)> {
        let mut keys = Vec::new();
        let Some(group_by) = select.group_by else { return Ok((keys, vec![Vec::new()])) };
        let kind = match group_by.suffix {
            None => ListKind::Tuple,
            Some("WITH ROLLUP") => ListKind::Rollup,
            Some(_) => ListKind::Cube,
        };
        let mut sets = self.sets_of(w, select, (kind, group_by.keys), &mut keys)?;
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
        w: Writer<'a>,
        select: &Select<'a>,
        (kind, list): (ListKind, &'a [Expr<'a>]),
        keys: &mut Vec<Key<'a>>,
    ) -> Result<Vec<Vec<usize>>> {
        let mut sets = if kind == ListKind::GroupingSets { Vec::new() } else { vec![Vec::new()] };
        for element in list {
            let own = match element.kind {
                Kind::List(kind, list) => w.build.meter.descend(|| self.sets_of(w, select, (kind, list), keys))?,
                _ => vec![vec![self.place_of_key(w, select, element, keys)?]],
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
            w.build.meter.charge(sets.iter().map(Vec::len).sum::<usize>() / 8)?;
            if sets.len() > MOST_SETS {
                return Err(w.refuse(Topic::Aggregates, format_args!("Grouping by more than {MOST_SETS} sets")));
            }
        }
        Ok(sets)
    }

    fn place_of_key(
        &mut self,
        w: Writer<'a>,
        select: &Select<'a>,
        key: Expr<'a>,
        keys: &mut Vec<Key<'a>>,
    ) -> Result<usize> {
        let written = match key.kind {
            Kind::Name(Reference::Position(place)) => select.items.get(place).map_or(key, |item| item.expr),
            _ => key,
        };
        if let Some(place) = place_of(w.build.meter, keys.iter().map(|key| key.written), written)? {
            return Ok(place);
        }
        let term = self.for_grouping(w, |this| this.key(written))?;
        if term.volatile != 0 {
            return Err(w.repeats_volatile());
        }
        keys.push(Key { written, term, active: true });
        Ok(keys.len() - 1)
    }
}

fn value_of<'a>(w: Writer<'a>, scope: &Scope<'a>, place: usize, whole: bool) -> Result<Term<'a>> {
    let Key { term, active, .. } = scope.keys[place];
    let unmatched = !whole && !w.target.matches_grouped_expressions && is_computed(term) || w.needs_trimming(term);
    match active {
        false => Ok(w.null(term.ty)),
        true if scope.native_sets => Ok(term.or_null()),
        // All rows of the group have the same value.
        true if unmatched => Ok(Term { nullable: term.nullable, ..Rows::all(w).extreme("min", term)? }),
        true => Ok(term),
    }
}

pub(super) fn is_computed(key: Term<'_>) -> bool {
    !key.constant && !matches!(key.expr.kind, Kind::Name(_))
}
