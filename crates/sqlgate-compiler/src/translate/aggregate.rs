//! Aggregates, also over windows.

use super::Translator;
use super::call::native;
use super::same::place_of;
use super::value::{BIGINT, BOOLEAN, Excess, FLOAT, INTEGER, TEXT, Term, Writer, decimal, one_of};
use crate::diagnostic::Result;
use crate::dialect::behaviour::{JoinedText, Quotient};
use crate::dialect::construct::{Aggregate, Text};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Function, Op, Returns};
use crate::tree::bound::{Bound, Callee};
use crate::tree::expr::{Arg, Call, Clause, Kind, Order, Over};
use crate::types::{Family, Type};
use crate::typing;

/// The rows that an aggregate takes.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub w: Writer<'a>,
    pub distinct: bool,
    pub over: Option<Over<'a, Bound>>,
}

impl<'a> Translator<'a, '_> {
    /// `None` means that the function takes other operands.
    pub(super) fn aggregate(
        &mut self,
        w: Writer<'a>,
        aggregate: Aggregate,
        function: &Function,
        call: &'a Call<'a, Bound>,
    ) -> Result<Option<Term<'a>>> {
        let joins = matches!(aggregate, Aggregate::Join(_) | Aggregate::JoinAll);
        if call.over.is_some() && (call.distinct || joins)
            || call.clauses.iter().any(|clause| !joins || clause.words != "WITHIN GROUP")
        {
            return Ok(None);
        }
        let all_args = || call.args.iter().chain(call.clauses.iter().flat_map(|clause| clause.args));
        let order = all_args().find_map(|arg| if let Arg::OrderBy(keys) = arg { Some(*keys) } else { None });
        if joins && order.is_none() && self.presorted {
            let refusal = w.refuse(Topic::Aggregates, "Joining text in the order of a subquery");
            return Err(refusal.hint("Put the ORDER BY in the aggregate."));
        }
        // Distinct text can be sorted only by itself, and then the key must be the very value that is joined.
        let own_order = match order {
            Some([key]) if call.distinct && place_of(w.build.meter, call.values().take(1), key.key)?.is_some() => {
                Some(key).filter(|key| key.key.ty.family == Family::Text)
            }
            _ => None,
        };
        let operands = |this: &mut Self| {
            let filter = call.filter.map(|filter| this.condition(filter)).transpose()?;
            let keys = order.filter(|_| joins && own_order.is_none()).unwrap_or_default();
            Ok((this.exprs(call.values())?, filter, this.sort_keys(keys)?))
        };
        let (mut args, filter, order) =
            if call.over.is_some() { operands(self)? } else { self.over_group(w, operands)? };
        let rows =
            Rows { w, distinct: call.distinct, over: call.over.map(|over| self.over(w, over, true)).transpose()? };
        let separator = match aggregate {
            Aggregate::Join(usual) => Some(if args.len() == 2 { args.remove(1) } else { w.string(usual) }),
            Aggregate::JoinAll => {
                let stated = all_args().any(|arg| matches!(arg, Arg::Words("SEPARATOR")));
                let separator = args.pop_if(|_| stated).unwrap_or_else(|| w.string(","));
                if own_order.is_some() && args.len() > 1 {
                    return Ok(None);
                }
                args = Vec::from_iter(w.text_function(Text::Concat { skips_nulls: false }, &args)?);
                Some(separator)
            }
            _ => None,
        };
        let value = match (&args[..], aggregate) {
            ([], Aggregate::Count(_)) => w.int(1),
            (&[value], _) if call.distinct || matches!(aggregate, Aggregate::Min | Aggregate::Max) => w.key(value)?,
            (&[value], _) => w.stored(value)?,
            _ => return Ok(None),
        };
        let is_extreme = matches!(aggregate, Aggregate::Min | Aggregate::Max);
        if is_extreme {
            w.check_collation(&[value])?;
            self.labels.ranked |= w.needs_folding(value);
        }
        let value = if call.distinct && !is_extreme { self.distinct_value(w, value, joins)? } else { value };
        // Every aggregate here passes over NULL.
        let value = w.stored(filter.map_or(Ok(value), |filter| w.choose(filter, value, w.null(value.ty)))?)?;
        Ok(Some(match (aggregate, separator) {
            (_, Some(separator)) if let Some(own) = own_order.filter(|_| !value.constant) => {
                let value = w.text(value)?;
                let key = Order { key: value.expr, descending: own.descending, nulls_first: None };
                rows.join(value, separator, w.build.slice(&[key]))?
            }
            (_, Some(separator)) => rows.join(w.text(value)?, separator, order)?,
            (Aggregate::Count(bytes), _) => {
                let counted = Some(value).filter(|_| !args.is_empty() || filter.is_some());
                rows.count(counted)?.typed(Type { size: Some(bytes), ..INTEGER })
            }
            (Aggregate::Sum, _) => rows.sum(value)?,
            (Aggregate::Total, _) => w.coalesce(&[w.as_float(rows.sum(value)?)?, w.float_literal(0.0)?])?,
            (Aggregate::Average, _) => rows.average(value)?,
            (Aggregate::Min, _) => rows.extreme("min", value)?,
            (Aggregate::Max, _) => rows.extreme("max", value)?,
            (Aggregate::Every | Aggregate::Any, _) => {
                let flag = w.number(w.condition(value)?.typed(BOOLEAN))?;
                w.test(
                    Op::Eq,
                    rows.extreme(if aggregate == Aggregate::Every { "min" } else { "max" }, flag)?,
                    w.int(1),
                )?
            }
            (Aggregate::Spread { sample, root }, _) => {
                let exact = function.returns == Returns::Average && value.family() != Family::Float;
                w.real_result(rows.spread(value, sample, root)?, if exact { Family::Decimal } else { Family::Float })
            }
            (Aggregate::Join(_) | Aggregate::JoinAll, None) => return Ok(None),
        }))
    }

    /// An aggregate has no place for a second key, so the value itself must tell texts apart as the source does.
    fn distinct_value(&mut self, w: Writer<'a>, value: Term<'a>, is_shown: bool) -> Result<Term<'a>> {
        let flaw = w.flaw_as_key(value)?;
        if is_shown && (flaw.padding || w.needs_trimming(value)) {
            return Err(w.refuse(Topic::Aggregates, "Joining text that is distinct"));
        }
        self.labels.grouped |= w.needs_folding(value);
        w.strict(flaw, w.trimmed_key(value)?)
    }
}

impl<'a> Rows<'a> {
    /// All rows of the group.
    pub fn all(w: Writer<'a>) -> Self {
        Self { w, distinct: false, over: None }
    }

    pub fn apply(self, name: &str, ty: Type, args: &[Arg<'a, Bound>], operands: &[Term<'a>]) -> Result<Term<'a>> {
        self.with_clauses(name, ty, (args, &[]), operands)
    }

    fn with_clauses(
        self,
        name: &str,
        ty: Type,
        (args, clauses): (&[Arg<'a, Bound>], &[Clause<'a, Bound>]),
        operands: &[Term<'a>],
    ) -> Result<Term<'a>> {
        let Rows { w, distinct, over } = self;
        let function =
            Callee::Builtin(native(w, name, if over.is_some() { Topic::Windows } else { Topic::Aggregates })?);
        let call = Call { distinct, over, clauses: w.build.slice(clauses), ..w.plain_call(function, args) };
        let term = w.make(Kind::Call(w.build.alloc(call)), ty, operands)?;
        Ok(Term {
            constant: false,
            aggregated: term.aggregated || over.is_none(),
            windowed: over.is_some(),
            ..term.or_null()
        })
    }

    fn of(self, name: &str, ty: Type, value: Term<'a>) -> Result<Term<'a>> {
        self.apply(name, ty, &[Arg::Value(value.expr)], &[value])
    }

    pub fn count(self, value: Option<Term<'a>>) -> Result<Term<'a>> {
        let value = value
            .map(|value| if value.is_null() { self.w.stored(self.w.null(INTEGER)) } else { Ok(value) })
            .transpose()?;
        let arg = value.map_or(Arg::Star, |value| Arg::Value(value.expr));
        Ok(Term { nullable: false, ..self.apply(self.w.template(Meaning::Count)?, BIGINT, &[arg], value.as_slice())? })
    }

    pub fn extreme(self, name: &str, value: Term<'a>) -> Result<Term<'a>> {
        let w = self.w;
        match value.family() {
            Family::Boolean => w.test(Op::Eq, self.extreme(name, w.number(value)?)?, w.int(1)),
            Family::Null => self.extreme(name, w.stored(w.null(INTEGER))?),
            _ => Ok(one_of(self.of(name, value.ty, value)?, &[value]).or_null()),
        }
    }

    fn sum(self, value: Term<'a>) -> Result<Term<'a>> {
        let w = self.w;
        if value.family() == Family::Interval {
            let sum = self.sum(value.typed(if value.ty.size.is_some() { INTEGER } else { decimal(None) }))?;
            return Ok(Term { ragged: true, ..sum.typed(value.ty) });
        }
        let value = w.stored(w.number(value)?)?;
        let ty = typing::sum(w.dialect, value.ty);
        let target_sums = w.build.dialect.typing.integer_sum;
        // A sum that has its operand's type could overflow.
        let short =
            w.target.narrow_integers && target_sums == Some(Family::Integer) && typing::scale(value.ty) == Some(0);
        let sum = self.of("sum", ty, if short { w.say(Meaning::AsInteger, value.ty, &[value])? } else { value })?;
        match ty.family {
            Family::Integer if target_sums != Some(Family::Integer) => w.as_integer(sum),
            Family::Decimal => {
                let excess = if sum.float && ty.scale.is_some() { Excess::Drift } else { Excess::None };
                Ok(Term { excess, ragged: value.ragged, ..sum.typed(Type { size: Some(38), ..ty }) })
            }
            _ => Ok(Term { integers: value.integers, ..sum }),
        }
    }

    /// Engines keep different digits of an average, so an exact one is a sum over a count.
    fn average(self, value: Term<'a>) -> Result<Term<'a>> {
        let w = self.w;
        if value.family() == Family::Interval {
            let average = self.average(value.typed(if value.ty.size.is_some() { INTEGER } else { decimal(None) }))?;
            return Ok(average.typed(Type::of(Family::Interval)));
        }
        let value = w.stored(w.number(value)?)?;
        if value.family() == Family::Float {
            return self.of("avg", FLOAT, value);
        }
        let (sum, count) = (w.settle(self.sum(value)?)?, self.count(Some(value))?);
        let count = w.null_at(count, 0)?;
        let scale = typing::scale(value.ty);
        match (value.family(), w.dialect.typing.integer_average, w.source.quotient) {
            (Family::Integer, Family::Integer, _) => w.say(Meaning::WholeQuotient, value.ty, &[sum, count]),
            (_, Family::Float, _) => w.as_float(w.quotient(sum, count)?),
            (.., Quotient::Rounded(_))
                if let Some(scale) = w.quotient_scale(sum, count).filter(|scale| *scale < 15) =>
            {
                Ok(self.kept(Term { excess: Excess::Kept, ..w.quotient(sum, count)?.typed(decimal(Some(scale))) })?)
            }
            (.., Quotient::ByPrecision) => w.source_quotient(sum, count, scale.map(|scale| scale.max(6))),
            _ => w.source_quotient(sum, count, scale.filter(|_| w.source.quotient == Quotient::Cut)),
        }
    }

    /// A window's result is stored before it is used.
    fn kept(self, average: Term<'a>) -> Result<Term<'a>> {
        if self.over.is_some() { self.w.settle(average) } else { Ok(average) }
    }

    fn spread(self, value: Term<'a>, sample: bool, root: bool) -> Result<Term<'a>> {
        let w = self.w;
        let name = self.w.template(if sample { Meaning::SampleVariance } else { Meaning::PopulationVariance })?;
        if self.distinct {
            return Err(w.refuse(Topic::Aggregates, "A variance of distinct values"));
        }
        let variance = w.say(Meaning::AsFloat, FLOAT, &[self.of(name, FLOAT, w.stored(w.number(value)?)?)?])?;
        if root { w.say(Meaning::Sqrt, FLOAT, &[variance]) } else { Ok(variance) }
    }

    fn join(self, value: Term<'a>, separator: Term<'a>, order: &'a [Order<'a, Bound>]) -> Result<Term<'a>> {
        let w = self.w;
        let refused = |what| Err(w.refuse(Topic::Aggregates, format_args!("Joining text {what}")));
        let separator = if separator.is_null() && w.source.empty_is_null { w.string("") } else { separator };
        if separator.string().is_none() {
            return refused("with a separator that is not a literal");
        }
        if self.distinct && order.iter().any(|order| !std::ptr::eq(order.key, value.expr)) {
            return refused("that is distinct, in another order than its own,");
        }
        let sorted = (!order.is_empty()).then_some(Arg::OrderBy(order));
        let listed = [Arg::Value(value.expr), Arg::Comma, Arg::Value(separator.expr)];
        let (name, args, clauses) = match w.target.joined_text {
            JoinedText::Separator(name) => {
                let tail = [Arg::Words("SEPARATOR"), Arg::Value(separator.expr)];
                (name, [listed[0]].into_iter().chain(sorted).chain(tail).collect(), Vec::new())
            }
            JoinedText::OrderInsideOrCommas(name) if self.distinct => match separator.string() {
                Some(",") => (name, [listed[0]].into_iter().chain(sorted).collect(), Vec::new()),
                _ => return refused("that is distinct, with another separator than a comma,"),
            },
            JoinedText::OrderInside(name) | JoinedText::OrderInsideOrCommas(name) => {
                (name, listed.into_iter().chain(sorted).collect(), Vec::new())
            }
            JoinedText::WithinGroup(_) if self.distinct => return refused("that is distinct"),
            JoinedText::WithinGroup(name) => {
                let long = Arg::Value(w.fill(Meaning::LongText, TEXT, &[value])?.expr);
                let clause = sorted.map(|sorted| Clause { words: "WITHIN GROUP", args: w.build.slice(&[sorted]) });
                (name, vec![long, listed[1], listed[2]], Vec::from_iter(clause))
            }
            JoinedText::Unordered(_) if sorted.is_some() => return refused("in an order"),
            JoinedText::Unordered(name) => (name, listed.to_vec(), Vec::new()),
        };
        Ok(Term { unbounded: true, ..self.with_clauses(name, TEXT, (&args, &clauses), &[value])? })
    }
}
