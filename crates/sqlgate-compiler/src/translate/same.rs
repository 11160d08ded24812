//! Whether two bound expressions are written alike, which is how a key of GROUP BY is recognised.

use crate::budget::Meter;
use crate::diagnostic::Result;
use crate::tree::bound::{Bound, Callee, Expr, Reference};
use crate::tree::expr::{Arg, Kind, TypeHead, TypeName};

/// Subqueries and windows are alike only if they are one and the same.
pub(super) fn same<'a>(meter: &Meter<'_>, a: Expr<'a>, b: Expr<'a>) -> Result<bool> {
    if std::ptr::eq(a, b) {
        return Ok(true);
    }
    let mut pending = vec![(a, b)];
    while let Some((a, b)) = pending.pop() {
        meter.charge(1)?;
        let mut pairs = |a: &[Expr<'a>], b: &[Expr<'a>]| {
            pending.extend(a.iter().copied().zip(b.iter().copied()));
            a.len() == b.len()
        };
        let alike = match (a.kind, b.kind) {
            (Kind::Literal(a), Kind::Literal(b)) => a == b,
            (Kind::Parameter(a), Kind::Parameter(b)) => a == b,
            (Kind::Name(Reference::Column(a, x)), Kind::Name(Reference::Column(b, y))) => {
                a.id == b.id && x.rendered == y.rendered
            }
            (Kind::Name(Reference::Open(a, x)), Kind::Name(Reference::Open(b, y))) => {
                x.text == y.text && a.zip(b).is_none_or(|(a, b)| a.id == b.id)
            }
            (Kind::Typed(a, x), Kind::Typed(b, y)) => same_type(a, b) && x == y,
            (Kind::Interval(a, x), Kind::Interval(b, y)) => x == y && pairs(&[a], &[b]),
            (Kind::Prefix(x, a), Kind::Prefix(y, b)) | (Kind::Postfix(x, a), Kind::Postfix(y, b)) => {
                x == y && pairs(&[a], &[b])
            }
            (Kind::Binary(x, a, b), Kind::Binary(y, c, d)) => x == y && pairs(&[a, b], &[c, d]),
            (
                Kind::Escaped { op: x, subject: a, pattern: b, escape: c },
                Kind::Escaped { op: y, subject: d, pattern: e, escape: f },
            )
            | (
                Kind::Between { op: x, subject: a, low: b, high: c },
                Kind::Between { op: y, subject: d, low: e, high: f },
            ) => x == y && pairs(&[a, b, c], &[d, e, f]),
            (Kind::InList(x, a, b), Kind::InList(y, c, d)) => x == y && pairs(&[a], &[c]) && pairs(b, d),
            (Kind::Cast { operand: a, to: x, .. }, Kind::Cast { operand: b, to: y, .. }) => {
                same_type(x, y) && pairs(&[a], &[b])
            }
            (Kind::Subquery(x, a), Kind::Subquery(y, b)) => x == y && std::ptr::eq(a, b),
            (Kind::Case(a), Kind::Case(b)) => {
                a.branches.len() == b.branches.len()
                    && a.branches.iter().zip(b.branches).all(|(a, b)| pairs(&[a.0, a.1], &[b.0, b.1]))
                    && pairs(a.subject.as_slice(), b.subject.as_slice())
                    && pairs(a.otherwise.as_slice(), b.otherwise.as_slice())
            }
            (Kind::Call(a), Kind::Call(b)) if std::ptr::eq(a, b) => true,
            (Kind::Call(a), Kind::Call(b)) => {
                matches!((a.function, b.function), (Callee::Builtin(x), Callee::Builtin(y)) if x.name == y.name)
                    && [a, b].iter().all(|call| call.over.is_none() && call.clauses.is_empty())
                    && (a.distinct, a.args.len()) == (b.distinct, b.args.len())
                    && pairs(a.filter.as_slice(), b.filter.as_slice())
                    && a.args.iter().zip(b.args).all(|args: (&Arg<'a, Bound>, _)| match args {
                        (Arg::Value(a), Arg::Value(b)) => pairs(&[a], &[b]),
                        (Arg::Words(a), Arg::Words(b)) => a == b,
                        (Arg::Type(a), Arg::Type(b)) => same_type(a, b),
                        args => matches!(args, (Arg::Comma, Arg::Comma) | (Arg::Star, Arg::Star)),
                    })
            }
            _ => false,
        };
        if !alike {
            return Ok(false);
        }
    }
    Ok(true)
}

fn same_type(a: &TypeName<'_>, b: &TypeName<'_>) -> bool {
    matches!((a.head, b.head), (TypeHead::Builtin(_), TypeHead::Builtin(_))) && a.ty == b.ty && a.parts == b.parts
}

/// The index of the first of `list` that is written like `expr`.
pub(super) fn index_of<'a>(
    meter: &Meter<'_>,
    list: impl IntoIterator<Item = Expr<'a>>,
    expr: Expr<'a>,
) -> Result<Option<usize>> {
    for (index, candidate) in list.into_iter().enumerate() {
        meter.charge(1)?;
        if std::mem::discriminant(&candidate.kind) == std::mem::discriminant(&expr.kind)
            && same(meter, candidate, expr)?
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
