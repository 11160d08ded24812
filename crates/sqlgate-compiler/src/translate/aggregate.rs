//! Aggregates, also over windows.

use super::Translator;
use super::call::native;
use super::same::index_of;
use super::value::{BIGINT, BOOLEAN, Emitter, ExcessDigits, FLOAT, INTEGER, TEXT, Term, decimal, one_of};
use super::window::FrameUse;
use crate::diagnostic::Result;
use crate::dialect::behaviour::{JoinedText, Quotient};
use crate::dialect::construct::{Aggregate, Text};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Function, Op, Returns};
use crate::tree::bound::{Bound, Callee};
use crate::tree::expr::{Arg, Call, Clause, Kind, Order, Over};
use crate::types::{Family, Type};
use crate::typing;

/// Which rows an aggregate takes: those of its group or its window, and all of them or the distinct ones. Its methods
/// make the target's aggregates over those rows.
#[derive(Clone, Copy)]
pub(super) struct AggregateInput<'a> {
    pub emitter: Emitter<'a>,
    pub distinct: bool,
    pub over: Option<Over<'a, Bound>>,
}

impl<'a> Translator<'a, '_> {
    /// Translates a call of an aggregate. `None` if this form of the call has no translation.
    pub(super) fn aggregate(
        &mut self,
        emitter: Emitter<'a>,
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
            let refusal = emitter.refuse(Topic::Aggregates, "Joining text in the order of a subquery");
            return Err(refusal.hint("Put the ORDER BY in the aggregate."));
        }
        // Distinct text can be sorted only by itself, and then the key must be the very value that is joined.
        let own_order = match order {
            Some([key])
                if call.distinct && index_of(emitter.build.meter, call.values().take(1), key.key)?.is_some() =>
            {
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
            if call.over.is_some() { operands(self)? } else { self.over_group(emitter, operands)? };
        let rows = AggregateInput {
            emitter,
            distinct: call.distinct,
            over: call.over.map(|over| self.over(emitter, over, FrameUse::Read)).transpose()?,
        };
        let separator = match aggregate {
            Aggregate::Join(usual) => Some(if args.len() == 2 { args.remove(1) } else { emitter.string(usual) }),
            Aggregate::JoinAll => {
                let stated = all_args().any(|arg| matches!(arg, Arg::Words("SEPARATOR")));
                let separator = args.pop_if(|_| stated).unwrap_or_else(|| emitter.string(","));
                if own_order.is_some() && args.len() > 1 {
                    return Ok(None);
                }
                args = Vec::from_iter(emitter.text_function(Text::Concat { skips_nulls: false }, &args)?);
                Some(separator)
            }
            _ => None,
        };
        let value = match (&args[..], aggregate) {
            ([], Aggregate::Count(_)) => emitter.int(1),
            (&[value], _) if call.distinct || matches!(aggregate, Aggregate::Min | Aggregate::Max) => {
                emitter.key(value)?
            }
            (&[value], _) => emitter.result_value(value)?,
            _ => return Ok(None),
        };
        let is_extreme = matches!(aggregate, Aggregate::Min | Aggregate::Max);
        if is_extreme {
            emitter.check_collation(&[value])?;
            self.result_literals.ranked |= emitter.needs_folding(value);
        }
        let value = if call.distinct && !is_extreme { self.distinct_value(emitter, value, joins)? } else { value };
        // FILTER becomes a CASE that gives NULL for the other rows, since every aggregate here skips NULL.
        let value = emitter
            .result_value(filter.map_or(Ok(value), |filter| emitter.if_else(filter, value, emitter.null(value.ty)))?)?;
        Ok(Some(match (aggregate, separator) {
            (_, Some(separator)) if let Some(own) = own_order.filter(|_| !value.constant) => {
                let value = emitter.text(value)?;
                let key = Order { key: value.expr, descending: own.descending, nulls_first: None };
                rows.join(value, separator, emitter.build.slice(&[key]))?
            }
            (_, Some(separator)) => rows.join(emitter.text(value)?, separator, order)?,
            (Aggregate::Count(bytes), _) => {
                let counted = Some(value).filter(|_| !args.is_empty() || filter.is_some());
                rows.count(counted)?.typed(Type { size: Some(bytes), ..INTEGER })
            }
            (Aggregate::Sum, _) => rows.sum(value)?,
            (Aggregate::Total, _) => {
                emitter.coalesce(&[emitter.as_float(rows.sum(value)?)?, emitter.float_literal(0.0)?])?
            }
            (Aggregate::Average, _) => rows.average(value)?,
            (Aggregate::Min, _) => rows.extreme("min", value)?,
            (Aggregate::Max, _) => rows.extreme("max", value)?,
            (Aggregate::Every | Aggregate::Any, _) => {
                let flag = emitter.number(emitter.condition(value)?.typed(BOOLEAN))?;
                emitter.compare_natively(
                    Op::Eq,
                    rows.extreme(if aggregate == Aggregate::Every { "min" } else { "max" }, flag)?,
                    emitter.int(1),
                )?
            }
            (Aggregate::Variance { sample, root }, _) => {
                let exact = function.returns == Returns::Average && value.family() != Family::Float;
                emitter.float_result_as(
                    rows.variance(value, sample, root)?,
                    if exact { Family::Decimal } else { Family::Float },
                )
            }
            (Aggregate::Join(_) | Aggregate::JoinAll, None) => return Ok(None),
        }))
    }

    /// The operand of `count(DISTINCT x)` and the like. An aggregate takes no tie-breaker, so the value itself is
    /// converted to tell texts apart as the source does. `is_shown` says that the values appear in the result.
    fn distinct_value(&mut self, emitter: Emitter<'a>, value: Term<'a>, is_shown: bool) -> Result<Term<'a>> {
        let ignored = emitter.ignored_in_key(value)?;
        if is_shown && (ignored.padding || emitter.needs_trimming(value)) {
            return Err(emitter.refuse(Topic::Aggregates, "Joining text that is distinct"));
        }
        self.result_literals.grouped |= emitter.needs_folding(value);
        emitter.strict(ignored, emitter.trimmed_key(value)?)
    }
}

impl<'a> AggregateInput<'a> {
    /// All rows of the group.
    pub fn all(emitter: Emitter<'a>) -> Self {
        Self { emitter, distinct: false, over: None }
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
        let AggregateInput { emitter, distinct, over } = self;
        let function =
            Callee::Builtin(native(emitter, name, if over.is_some() { Topic::Windows } else { Topic::Aggregates })?);
        let call = Call { distinct, over, clauses: emitter.build.slice(clauses), ..emitter.plain_call(function, args) };
        let term = emitter.make(Kind::Call(emitter.build.alloc(call)), ty, operands)?;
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
            .map(
                |value| if value.is_null() { self.emitter.result_value(self.emitter.null(INTEGER)) } else { Ok(value) },
            )
            .transpose()?;
        let arg = value.map_or(Arg::Star, |value| Arg::Value(value.expr));
        Ok(Term {
            nullable: false,
            ..self.apply(self.emitter.template(Meaning::Count)?, BIGINT, &[arg], value.as_slice())?
        })
    }

    /// `min` or `max`, as `name` says.
    pub fn extreme(self, name: &str, value: Term<'a>) -> Result<Term<'a>> {
        let emitter = self.emitter;
        match value.family() {
            Family::Boolean => {
                emitter.compare_natively(Op::Eq, self.extreme(name, emitter.number(value)?)?, emitter.int(1))
            }
            Family::Null => self.extreme(name, emitter.result_value(emitter.null(INTEGER))?),
            _ => Ok(one_of(self.of(name, value.ty, value)?, &[value]).or_null()),
        }
    }

    fn sum(self, value: Term<'a>) -> Result<Term<'a>> {
        let emitter = self.emitter;
        if value.family() == Family::Interval {
            let sum = self.sum(value.typed(if value.ty.size.is_some() { INTEGER } else { decimal(None) }))?;
            return Ok(Term { scale_varies: true, ..sum.typed(value.ty) });
        }
        let value = emitter.result_value(emitter.number(value)?)?;
        let ty = typing::sum(emitter.dialect, value.ty);
        let target_sums = emitter.build.dialect.typing.integer_sum;
        // SQL Server's sum of 32-bit integers has 32 bits too, and could overflow.
        let short = emitter.target.narrow_integers
            && target_sums == Some(Family::Integer)
            && typing::scale(value.ty) == Some(0);
        let sum = self.of(
            "sum",
            ty,
            if short { emitter.emit_template(Meaning::AsInteger, value.ty, &[value])? } else { value },
        )?;
        match ty.family {
            Family::Integer if target_sums != Some(Family::Integer) => emitter.as_integer(sum),
            Family::Decimal => {
                let excess_digits =
                    if sum.held_as_float && ty.scale.is_some() { ExcessDigits::FloatError } else { ExcessDigits::None };
                Ok(Term { excess_digits, scale_varies: value.scale_varies, ..sum.typed(Type { size: Some(38), ..ty }) })
            }
            _ => Ok(Term { integers: value.integers, ..sum }),
        }
    }

    /// Engines keep different digits of an average, so an exact one is a sum over a count.
    fn average(self, value: Term<'a>) -> Result<Term<'a>> {
        let emitter = self.emitter;
        if value.family() == Family::Interval {
            let average = self.average(value.typed(if value.ty.size.is_some() { INTEGER } else { decimal(None) }))?;
            return Ok(average.typed(Type::of(Family::Interval)));
        }
        let value = emitter.result_value(emitter.number(value)?)?;
        if value.family() == Family::Float {
            return self.of("avg", FLOAT, value);
        }
        let sum = emitter.round_to_scale(self.sum(value)?)?;
        let count = self.count(Some(value))?;
        let count = emitter.null_at(count, 0)?;
        let scale = typing::scale(value.ty);
        match (value.family(), emitter.dialect.typing.integer_average, emitter.source.quotient) {
            (Family::Integer, Family::Integer, _) => {
                emitter.emit_template(Meaning::WholeQuotient, value.ty, &[sum, count])
            }
            (_, Family::Float, _) => emitter.as_float(emitter.quotient(sum, count)?),
            (.., Quotient::Rounded(_))
                if let Some(scale) = emitter.quotient_scale(sum, count).filter(|scale| *scale < 15) =>
            {
                Ok(self.rounded_if_windowed(Term {
                    excess_digits: ExcessDigits::Kept,
                    ..emitter.quotient(sum, count)?.typed(decimal(Some(scale)))
                })?)
            }
            (.., Quotient::ByPrecision) => emitter.source_quotient(sum, count, scale.map(|scale| scale.max(6))),
            _ => emitter.source_quotient(sum, count, scale.filter(|_| emitter.source.quotient == Quotient::Cut)),
        }
    }

    /// MySQL stores a window function's result before it is used, which rounds it to its scale.
    fn rounded_if_windowed(self, average: Term<'a>) -> Result<Term<'a>> {
        if self.over.is_some() { self.emitter.round_to_scale(average) } else { Ok(average) }
    }

    /// The variance of a sample or a population, or with `root` its standard deviation.
    fn variance(self, value: Term<'a>, sample: bool, root: bool) -> Result<Term<'a>> {
        let emitter = self.emitter;
        let name = self.emitter.template(if sample { Meaning::SampleVariance } else { Meaning::PopulationVariance })?;
        if self.distinct {
            return Err(emitter.refuse(Topic::Aggregates, "A variance of distinct values"));
        }
        let variance = emitter.emit_template(
            Meaning::AsFloat,
            FLOAT,
            &[self.of(name, FLOAT, emitter.result_value(emitter.number(value)?)?)?],
        )?;
        if root { emitter.emit_template(Meaning::Sqrt, FLOAT, &[variance]) } else { Ok(variance) }
    }

    /// The target's `string_agg`, `group_concat` or `listagg`.
    fn join(self, value: Term<'a>, separator: Term<'a>, order: &'a [Order<'a, Bound>]) -> Result<Term<'a>> {
        let emitter = self.emitter;
        let refused = |what| Err(emitter.refuse(Topic::Aggregates, format_args!("Joining text {what}")));
        let separator =
            if separator.is_null() && emitter.source.empty_is_null { emitter.string("") } else { separator };
        if separator.string().is_none() {
            return refused("with a separator that is not a literal");
        }
        if self.distinct && order.iter().any(|order| !std::ptr::eq(order.key, value.expr)) {
            return refused("that is distinct, in another order than its own,");
        }
        let sorted = (!order.is_empty()).then_some(Arg::OrderBy(order));
        let listed = [Arg::Value(value.expr), Arg::Comma, Arg::Value(separator.expr)];
        let (name, args, clauses) = match emitter.target.joined_text {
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
                let long = Arg::Value(emitter.emit_template_even_if_null(Meaning::LongText, TEXT, &[value])?.expr);
                let clause =
                    sorted.map(|sorted| Clause { words: "WITHIN GROUP", args: emitter.build.slice(&[sorted]) });
                (name, vec![long, listed[1], listed[2]], Vec::from_iter(clause))
            }
            JoinedText::Unordered(_) if sorted.is_some() => return refused("in an order"),
            JoinedText::Unordered(name) => (name, listed.to_vec(), Vec::new()),
        };
        Ok(Term { unbounded: true, ..self.with_clauses(name, TEXT, (&args, &clauses), &[value])? })
    }
}
