//! ORDER BY with the source's place for NULL, DISTINCT ON, and paging.

use super::Translator;
use super::aggregate::Rows;
use super::output::{Output, position};
use super::value::{BIGINT, Term, Writer};
use crate::diagnostic::Result;
use crate::dialect::meaning::Topic;
use crate::dialect::spelling::Paging;
use crate::dialect::{Feature, Op};
use crate::tree::bound::{Body, Bound, Expr, Query, Reference};
use crate::tree::expr::{Distinct, Kind, Limit, Order, Over, SubqueryUse, Window};
use crate::types::Family;

/// How the columns of an [`Output`] are to be sorted.
pub(super) struct Sorting {
    /// The columns past these are only keys.
    pub visible: usize,
    pub keys: Vec<SortKey>,
    /// The keys of DISTINCT ON.
    pub first_of: Option<Vec<usize>>,
    /// The target would not take an expression over the items in this SELECT's own ORDER BY.
    pub opaque: bool,
}

#[derive(Clone, Copy)]
pub(super) struct SortKey {
    place: usize,
    descending: bool,
    nulls_first: Option<bool>,
}

impl SortKey {
    pub fn new(place: usize, order: &Order<'_, Bound>) -> Self {
        Self { place, descending: order.descending, nulls_first: order.nulls_first }
    }

    /// Where NULL must go, unless the target puts it there anyway.
    fn misplaced_nulls(self, w: Writer<'_>, key: Term<'_>) -> Option<bool> {
        let first = self.nulls_first.unwrap_or(w.source.nulls_low != self.descending);
        (key.nullable && !key.constant && first != (w.target.nulls_low != self.descending)).then_some(first)
    }

    /// Whether the column's place alone does not sort it rightly.
    fn needs_expression<'a>(self, w: Writer<'a>, key: Term<'a>) -> bool {
        w.is_unfit_key(key)
            || w.needs_folding(key)
            || self.misplaced_nulls(w, key).is_some() && !w.has(Feature::NullsOrder)
    }

    /// Adds the target's keys for `key`, which is written as `reference`.
    fn write<'a>(
        self,
        w: Writer<'a>,
        key: Term<'a>,
        reference: Expr<'a>,
        orders: &mut Vec<Order<'a, Bound>>,
    ) -> Result<()> {
        if matches!(key.family(), Family::Json | Family::Array) {
            return Err(w.mismatch(Topic::Documents, "Sorting", &[key]));
        }
        w.check_collation(&[key])?;
        let reference = if w.needs_folding(key) {
            w.check_order(Op::Lt, &[key])?;
            w.caseless(w.key(key)?)?.expr
        } else if w.is_unfit_key(key) {
            w.key(key)?.expr
        } else {
            reference
        };
        let mut nulls_first = self.misplaced_nulls(w, key);
        if let Some(first) = nulls_first.take_if(|_| !w.has(Feature::NullsOrder)) {
            if key.volatile != 0 {
                return Err(w.repeats_volatile());
            }
            let flag = w.flag(w.null_test(Op::IsNull, key)?)?;
            orders.push(Order { key: flag.expr, descending: first, nulls_first: None });
        }
        // A constant sorts nothing, and a number would be taken for a column's place.
        orders.extend((!key.constant).then_some(Order { key: reference, descending: self.descending, nulls_first }));
        Ok(())
    }
}

impl Sorting {
    /// The ORDER BY of a set operation.
    pub fn by_place<'a>(w: Writer<'a>, order_by: &[Order<'a, Bound>], visible: usize) -> Result<Self> {
        let keys = order_by.iter().map(|order| match order.key.kind {
            Kind::Name(Reference::Position(place)) if place < visible => Ok(SortKey::new(place, order)),
            _ => Err(w.refuse(Topic::Paging, "Sorting a set operation by an expression")),
        });
        Ok(Self { visible, keys: keys.collect::<Result<_>>()?, first_of: None, opaque: true })
    }

    /// With `by_place`, a visible column is named by its number.
    fn orders<'a>(&self, w: Writer<'a>, columns: &[Term<'a>], by_place: bool) -> Result<&'a [Order<'a, Bound>]> {
        let (mut orders, mut seen) = (Vec::new(), vec![false; columns.len()]);
        // One engine refuses a key that is given twice.
        for key in self.keys.iter().filter(|key| !std::mem::replace(&mut seen[key.place], true)) {
            let column = columns[key.place];
            let reference = if by_place && key.place < self.visible { position(w, key.place) } else { column.expr };
            key.write(w, column, reference, &mut orders)?;
        }
        Ok(w.build.slice(&orders))
    }
}

impl<'a> Translator<'a, '_> {
    /// The ORDER BY of a window or an aggregate.
    pub(super) fn sort_keys(&mut self, written: &'a [Order<'a, Bound>]) -> Result<&'a [Order<'a, Bound>]> {
        let mut orders = Vec::new();
        for order in written {
            let w = self.writer(order.key.span);
            let key = w.trimmed_key(self.key(order.key)?)?;
            SortKey::new(0, order).write(w, key, key.expr, &mut orders)?;
            // Rows that tie are peers, and have one rank.
            let ordering = |key: Term<'a>| Order { key: key.expr, descending: order.descending, nulls_first: None };
            orders.extend(w.tie_breakers(key)?.into_iter().map(ordering));
        }
        Ok(self.binder.meter.arena.alloc_slice_copy(&orders))
    }

    /// `(SELECT NULL)`, for a window that must have an order and needs none.
    pub(super) fn no_key(&self, w: Writer<'a>) -> Result<Expr<'a>> {
        let null = Output::select(w, &[w.null(BIGINT)], &[], None, None);
        Ok(w.node(Kind::Subquery(SubqueryUse::Scalar, w.build.alloc(null.query)), BIGINT))
    }

    /// Sorts and limits `output`, and drops its hidden columns.
    pub(super) fn arrange(
        &mut self,
        w: Writer<'a>,
        mut output: Output<'a>,
        mut sorting: Sorting,
        limit: Option<Limit<'a, Bound>>,
        outermost: bool,
    ) -> Result<Output<'a>> {
        if self.presorted && limit.is_some() && sorting.keys.is_empty() && !(w.target.keeps_inner_order)(w.server) {
            let refusal = w.refuse(Topic::Paging, "A limit on rows that only a subquery sorts");
            return Err(refusal.hint("Put the ORDER BY beside the limit."));
        }
        self.presorted |= !outermost && limit.is_none() && !sorting.keys.is_empty() && sorting.first_of.is_none();
        if let Some(partition) = &sorting.first_of {
            output = self.first_of_each(w, output, partition, &sorting)?;
            sorting.opaque = false;
        }
        if !outermost && limit.is_none() && w.build.dialect.spelling.paging == Paging::Top {
            sorting.keys.clear();
        }
        let hidden = output.columns.len() > sorting.visible;
        if sorting.keys.is_empty() && limit.is_none() && !hidden {
            return Ok(output);
        }
        let flagged = sorting.keys.iter().any(|key| key.needs_expression(w, output.columns[key.place]));
        let starred = output.columns.iter().any(|column| matches!(column.expr.kind, Kind::Name(Reference::Star(_))));
        let direct = match output.query.body {
            _ if !output.is_bare() => false,
            Body::Select(select) => !flagged || matches!(select.distinct, Distinct::No) && !sorting.opaque,
            Body::SetOperation(_) => !flagged && !hidden,
            Body::Values(_) | Body::Nested(_) => false,
        };
        if !direct {
            output = self.wrap(w, output)?;
        }
        let order_by = sorting.orders(w, &output.columns, !starred)?;
        if let Body::Select(select) = output.query.body {
            let shown = Output::of(w, *select, &output.columns[..sorting.visible], &output.names());
            output = Output { single: output.single, ..shown };
        }
        if limit.is_some_and(|limit| limit.with_ties) && order_by.is_empty() {
            return Err(w.refuse(Topic::Paging, "WITH TIES without an order"));
        }
        let one = |count: Expr<'a>| matches!(count.kind, Kind::Literal(crate::tree::expr::Literal::Number("0" | "1")));
        let single = output.single
            || limit.is_some_and(|limit| !limit.with_ties && !limit.percent && limit.count.is_some_and(one));
        let query = Query { order_by, limit: limit.map(|limit| w.build.alloc(limit)), ..output.query };
        Ok(Output { query, single, ..output })
    }

    /// DISTINCT ON: numbers the rows of each partition in order, and keeps the first.
    fn first_of_each(
        &mut self,
        w: Writer<'a>,
        output: Output<'a>,
        partition: &[usize],
        sorting: &Sorting,
    ) -> Result<Output<'a>> {
        let names = output.names();
        let (from, mut columns) = self.derive(w, output)?;
        let partition = partition.iter().map(|place| columns[*place]).filter(|key| !key.constant);
        let partition = self.grouping_keys(w, &partition.map(|key| w.key(key)).collect::<Result<Vec<_>>>()?)?;
        let mut order_by = sorting.orders(w, &columns, false)?;
        if order_by.is_empty() {
            order_by = w.build.slice(&[Order { key: self.no_key(w)?, descending: false, nulls_first: None }]);
        }
        let window = w.build.alloc(Window { base: None, partition_by: w.exprs(&partition), order_by, frame: None });
        columns.push(Rows { over: Some(Over::Window(window)), ..Rows::all(w) }.apply(
            "row_number",
            BIGINT,
            &[],
            &[],
        )?);
        let (from, mut columns) = self.derive(w, Output::select(w, &columns, &[], Some(from), None))?;
        let first = columns.pop().map(|number| w.test(Op::Eq, number, w.int(1))).transpose()?;
        Ok(Output::select(w, &columns, &names, Some(from), first))
    }

    /// `None` is no limit at all.
    pub(super) fn limit(&mut self, w: Writer<'a>, limit: &'a Limit<'a, Bound>) -> Result<Option<Limit<'a, Bound>>> {
        for (used, feature) in [(limit.percent, Feature::Percent), (limit.with_ties, Feature::WithTies)] {
            if used && (!w.has(feature) || limit.offset.is_some()) {
                return Err(w.refuse(Topic::Paging, feature.title()));
            }
        }
        let mut amount = |written: Option<Expr<'a>>| {
            let Some(term) = written.map(|written| self.expr(written)).transpose()? else { return Ok(None) };
            match (term.known, term.expr.kind) {
                (Some(0..), _) | (_, Kind::Parameter(_)) if term.family() == Family::Integer => Ok(Some(term)),
                // These mean no limit wherever they are not an error.
                (Some(..0), _) => Ok(None),
                _ if term.is_null() => Ok(None),
                _ => Err(w.refuse(Topic::Paging, "A limit that is not a whole number")),
            }
        };
        let (count, offset) = (amount(limit.count)?, amount(limit.offset)?.filter(|offset| offset.known != Some(0)));
        let offset = offset.filter(|_| count.is_none_or(|count| count.known != Some(0)));
        let [count, offset] = [count, offset].map(|amount| amount.map(|amount| amount.expr));
        Ok(count.or(offset).map(|_| Limit { count, offset, ..*limit }))
    }
}
