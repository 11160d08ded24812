//! Functional dependence: columns that a grouped query lists without grouping by them. In
//! `SELECT name FROM staff GROUP BY id`, the primary key determines `name`, so `name` is added to GROUP BY, which
//! splits no group. A column that the keys do not determine is refused, since SQLite and MariaDB would take any row's
//! value.

use foldhash::HashSet;

use super::value::Emitter;
use crate::authorize::conjuncts;
use crate::diagnostic::Result;
use crate::dialect::Op;
use crate::tree::bound::{Body, Expr, From, JoinCondition, Reference, Relation, Select};
use crate::tree::expr::{JoinKind, Kind};

/// A column, by its relation's id and its rendered name.
type Id<'a> = (u32, &'a str);

pub(super) fn id<'a>(expr: Expr<'a>) -> Option<Id<'a>> {
    if let Kind::Name(Reference::Column(relation, field)) = expr.kind {
        Some((relation.id, field.rendered))
    } else {
        None
    }
}

/// The columns that have one value in each group of `keys`.
pub(super) fn determined<'a>(
    emitter: Emitter<'a>,
    select: &Select<'a>,
    keys: impl Iterator<Item = Expr<'a>>,
) -> Result<HashSet<Id<'a>>> {
    let mut known: HashSet<_> = keys.filter_map(id).collect();
    let mut conditions = Vec::from_iter(select.filter);
    let mut unique = Vec::new();
    let mut pending: Vec<_> = select.from.into_iter().collect();
    while let Some(from) = pending.pop() {
        match *from {
            From::Table(scan) => unique.extend(table_keys(scan.relation).map(|key| (scan.relation, key))),
            From::Derived(derived)
                if !derived.lateral
                    && let Body::Select(inner) = derived.query.body =>
            {
                unique.extend(group_key(inner, derived.relation).map(|key| (derived.relation, key)));
            }
            From::Join(join) => {
                pending.extend([join.left, join.right]);
                if let (JoinKind::Inner, JoinCondition::On(on)) = (join.kind, join.condition) {
                    conditions.push(on);
                }
            }
            _ => {}
        }
    }
    let equalities =
        conditions.into_iter().flat_map(|condition| conjuncts(Some(condition))).filter_map(|part| match part.kind {
            Kind::Binary(op, a, b) if op.op == Op::Eq && a.ty.family == b.ty.family => Some([(a, b), (b, a)]),
            _ => None,
        });
    let equalities: Vec<_> = equalities.flatten().collect();
    loop {
        let before = known.len();
        emitter.build.meter.charge(equalities.len() + before)?;
        for (a, b) in &equalities {
            if matches!(a.kind, Kind::Literal(_)) || id(a).is_some_and(|a| known.contains(&a)) {
                known.extend(id(b));
            }
        }
        for (relation, key) in &unique {
            emitter.build.meter.charge(relation.columns.len())?;
            if key.iter().all(|name| known.contains(&(relation.id, *name))) {
                known.extend(relation.columns.iter().map(|field| (relation.id, field.rendered)));
            }
        }
        if known.len() == before {
            return Ok(known);
        }
    }
}

fn table_keys<'a>(relation: &'a Relation<'a>) -> impl Iterator<Item = Vec<&'a str>> {
    relation.table.into_iter().flat_map(|table| {
        let required = |name: &String| table.column(name).is_some_and(|column| !column.nullable);
        let keys = table.unique_keys.iter().filter(move |key| key.iter().all(required)).chain([&table.primary_key]);
        keys.filter(|key| !key.is_empty()).map(|key| key.iter().map(String::as_str).collect())
    })
}

/// The columns of `relation` that its query groups by, if it lists them all.
fn group_key<'a>(inner: &Select<'a>, relation: &Relation<'a>) -> Option<Vec<&'a str>> {
    let keys = inner.group_by.filter(|group_by| group_by.suffix.is_none() && !relation.open)?.keys;
    let index = |key: Expr<'a>| id(key).and_then(|key| inner.items.iter().position(|item| id(item.expr) == Some(key)));
    keys.iter().map(|key| Some(relation.columns.get(index(key)?)?.rendered)).collect()
}
