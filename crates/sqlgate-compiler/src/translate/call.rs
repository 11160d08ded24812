//! Calls: looks up what the function means, and puts the operands of special syntax into their usual order.

use super::Translator;
use super::value::{Emitter, FLOAT, Term};
use crate::diagnostic::{Diagnostic, Result};
use crate::dialect::construct::{Construct, Date, Logic, Number, Side, Text};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Function, FunctionKind, Returns};
use crate::tree::bound::{Bound, Callee};
use crate::tree::expr::{Arg, Call, Kind};
use crate::types::{Family, Type};

impl<'a> Translator<'a, '_> {
    /// `ty` is the call's type in the source.
    pub(super) fn call(&mut self, emitter: Emitter<'a>, call: &'a Call<'a, Bound>, ty: Type) -> Result<Term<'a>> {
        let Callee::Builtin(function) = call.function else { return Err(emitter.refuse(Topic::Text, "This function")) };
        let unknown = |what| emitter.refuse(topic(function, call, ty), format_args!("{what} {}", function.name));
        let construct = match emitter.source.construct(function.name).ok_or_else(|| unknown("The function"))? {
            Construct::Aggregate(_) if function.kind_of(call) == FunctionKind::Scalar => {
                Construct::Logic(if function.name == "max" { Logic::Greatest } else { Logic::Least })
            }
            construct => construct,
        };
        let plain = !call.distinct && call.clauses.is_empty() && call.filter.is_none() && call.over.is_none();
        let term = match construct {
            _ if call.args.iter().any(|arg| matches!(arg, Arg::Named(_) | Arg::Label(_))) => None,
            Construct::Aggregate(aggregate) => self.aggregate(emitter, aggregate, function, call)?,
            Construct::Window(window) => self.window_function(emitter, window, function, call)?,
            _ if !plain || call.args.iter().any(|arg| matches!(arg, Arg::OrderBy(_) | Arg::Star)) => None,
            Construct::Grouping => Some(self.grouping(emitter, call)?),
            Construct::Convert => match *call.args {
                [Arg::Value(value), Arg::Comma, Arg::Type(to)] | [Arg::Type(to), Arg::Comma, Arg::Value(value)] => {
                    Some(emitter.cast(self.expr(value)?, to)?)
                }
                _ => None,
            },
            Construct::Date(Date::Shift(sign))
                if let [Arg::Value(moment), Arg::Comma, Arg::Value(interval)] = *call.args
                    && matches!(interval.kind, Kind::Interval(..)) =>
            {
                let period = self.period(emitter, interval)?.unwrap_or_default();
                Some(emitter.add_period(self.expr(moment)?, &period, sign)?)
            }
            Construct::Date(Date::Extract)
                if let Some(Kind::Call(age @ Call { function: Callee::Builtin(inner), .. })) =
                    call.values().last().map(|value| value.kind)
                    && emitter.source.construct(inner.name) == Some(Construct::Date(Date::Age)) =>
            {
                let unit = match call.args[0] {
                    Arg::Value(unit) => self.expr(unit)?.string(),
                    Arg::Words(unit) => Some(unit),
                    _ => None,
                };
                let part =
                    emitter.part_of_age(unit.and_then(|unit| emitter.source.part(unit)), &self.exprs(age.values())?)?;
                Some(emitter.in_family(part, ty.family)?)
            }
            Construct::Number(Number::Random) if call.args.is_empty() => {
                Some(self.mark_volatile(emitter.emit_template(Meaning::Random, FLOAT, &[])?))
            }
            _ => {
                let args = self.exprs(call.values())?;
                if matches!(construct, Construct::Logic(_)) {
                    self.result_literals.note(args.iter().copied());
                }
                scalar(emitter, construct, function, call, args)?
            }
        };
        term.ok_or_else(|| unknown("This use of"))
    }
}

fn scalar<'a>(
    emitter: Emitter<'a>,
    construct: Construct,
    function: &Function,
    call: &Call<'a, Bound>,
    mut args: Vec<Term<'a>>,
) -> Result<Option<Term<'a>>> {
    let words: Vec<_> =
        call.args.iter().filter_map(|arg| if let Arg::Words(words) = arg { Some(*words) } else { None }).collect();
    match (construct, &words[..]) {
        (Construct::Logic(logic), []) => emitter.logic(logic, &args),
        (Construct::Number(Number::TruncateEither), []) if args.first().is_some_and(|arg| arg.family().is_moment()) => {
            // In Oracle's `TRUNC`, the unit `DAY` means the first day of the week, which depends on a setting.
            let unit =
                args.get(1).map_or(Some("DD"), |unit| unit.string()).filter(|unit| !unit.eq_ignore_ascii_case("DAY"));
            let part = unit.and_then(|unit| emitter.source.part(unit));
            part.map(|part| emitter.truncated(part, args[0])).transpose()
        }
        (Construct::Number(Number::TruncateEither), []) => emitter.maths(Number::Truncate, function.returns, &args),
        (Construct::Number(number), []) => emitter.maths(number, function.returns, &args),
        (Construct::Text(Text::Trim(_)), [_, ..]) => {
            if words.contains(&"FROM") && !matches!(call.args.iter().rev().nth(1), Some(Arg::Comma)) {
                args.reverse();
            }
            let side = match words[0] {
                "LEADING" => Side::Left,
                "TRAILING" => Side::Right,
                _ => Side::Both,
            };
            emitter.text_function(Text::Trim(side), &args)
        }
        // PostgreSQL's `substring(text FROM 'pattern')` matches a regular expression.
        (Construct::Text(Text::Substring(_)), _) if args.iter().skip(1).any(|arg| arg.family().is_text()) => Ok(None),
        (Construct::Text(text @ Text::Substring(_)), ["FOR"]) => {
            emitter.text_function(text, &[args[0], emitter.int(1), args[1]])
        }
        (Construct::Text(text), [] | ["IN" | "FROM"] | ["FROM", "FOR"]) => emitter.text_function(text, &args),
        (Construct::Date(date), _) => {
            let family = if let Returns::Fixed(family) = function.returns { family } else { Family::Unknown };
            let unit = words.iter().copied().find(|word| !matches!(*word, "FROM" | "TO"));
            emitter.date_function(date, unit, family, &args)
        }
        _ => Ok(None),
    }
}

/// What a refused call is about, which chooses the hint.
fn topic(function: &Function, call: &Call<'_, Bound>, ty: Type) -> Topic {
    let families = || call.values().map(|value| value.ty.family).chain([ty.family]);
    match function.kind {
        _ if function.name.contains("json") || families().any(|f| matches!(f, Family::Json | Family::Array)) => {
            Topic::Documents
        }
        FunctionKind::Aggregate => Topic::Aggregates,
        FunctionKind::Window => Topic::Windows,
        FunctionKind::Table => Topic::Queries,
        FunctionKind::Scalar if function.name.contains("regexp") => Topic::Patterns,
        FunctionKind::Scalar if families().any(|family| family.is_moment() || family == Family::Interval) => {
            Topic::Dates
        }
        FunctionKind::Scalar if families().any(Family::is_text) => Topic::Text,
        FunctionKind::Scalar => Topic::Numbers,
    }
}

/// The target's function of this name, if its server has one.
pub(super) fn native(emitter: Emitter<'_>, name: &str, topic: Topic) -> Result<&'static Function, Diagnostic> {
    let function = emitter.build.dialect.functions.get(name).filter(|function| function.since.holds_on(emitter.server));
    function.ok_or_else(|| emitter.refuse(topic, format_args!("The function {name}")))
}
