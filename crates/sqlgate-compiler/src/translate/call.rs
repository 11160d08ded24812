//! Calls: looks up what the function means, and puts the operands of special syntax into their usual order.

use super::Translator;
use super::value::{FLOAT, Term, Writer};
use crate::diagnostic::{Diagnostic, Result};
use crate::dialect::construct::{Construct, Date, Logic, Number, Side, Text};
use crate::dialect::meaning::{Meaning, Topic};
use crate::dialect::{Function, FunctionKind, Returns};
use crate::tree::bound::{Bound, Callee};
use crate::tree::expr::{Arg, Call, Kind};
use crate::types::{Family, Type};

impl<'a> Translator<'a, '_> {
    /// `ty` is the call's type in the source.
    pub(super) fn call(&mut self, w: Writer<'a>, call: &'a Call<'a, Bound>, ty: Type) -> Result<Term<'a>> {
        let Callee::Builtin(function) = call.function else { return Err(w.refuse(Topic::Text, "This function")) };
        let unknown = |what| w.refuse(topic(function, call, ty), format_args!("{what} {}", function.name));
        let construct = match w.source.construct(function.name).ok_or_else(|| unknown("The function"))? {
            Construct::Aggregate(_) if function.kind_of(call) == FunctionKind::Scalar => {
                Construct::Logic(if function.name == "max" { Logic::Greatest } else { Logic::Least })
            }
            construct => construct,
        };
        let plain = !call.distinct && call.clauses.is_empty() && call.filter.is_none() && call.over.is_none();
        let term = match construct {
            _ if call.args.iter().any(|arg| matches!(arg, Arg::Named(_) | Arg::Label(_))) => None,
            Construct::Aggregate(aggregate) => self.aggregate(w, aggregate, function, call)?,
            Construct::Window(window) => self.window_function(w, window, function, call)?,
            _ if !plain || call.args.iter().any(|arg| matches!(arg, Arg::OrderBy(_) | Arg::Star)) => None,
            Construct::Grouping => Some(self.grouping(w, call)?),
            Construct::Convert => match *call.args {
                [Arg::Value(value), Arg::Comma, Arg::Type(to)] | [Arg::Type(to), Arg::Comma, Arg::Value(value)] => {
                    Some(w.cast(self.expr(value)?, to)?)
                }
                _ => None,
            },
            Construct::Date(Date::Shift(sign))
                if let [Arg::Value(moment), Arg::Comma, Arg::Value(interval)] = *call.args
                    && matches!(interval.kind, Kind::Interval(..)) =>
            {
                let period = self.period(w, interval)?.unwrap_or_default();
                Some(w.add_period(self.expr(moment)?, &period, sign)?)
            }
            Construct::Date(Date::Extract)
                if let Some(Kind::Call(age @ Call { function: Callee::Builtin(inner), .. })) =
                    call.values().last().map(|value| value.kind)
                    && w.source.construct(inner.name) == Some(Construct::Date(Date::Age)) =>
            {
                let unit = match call.args[0] {
                    Arg::Value(unit) => self.expr(unit)?.string(),
                    Arg::Words(unit) => Some(unit),
                    _ => None,
                };
                let part = w.part_of_age(unit.and_then(|unit| w.source.part(unit)), &self.exprs(age.values())?)?;
                Some(w.in_family(part, ty.family)?)
            }
            Construct::Number(Number::Random) if call.args.is_empty() => {
                Some(self.drawn(w.say(Meaning::Random, FLOAT, &[])?))
            }
            _ => {
                let args = self.exprs(call.values())?;
                if matches!(construct, Construct::Logic(_)) {
                    self.labels.note(args.iter().copied());
                }
                scalar(w, construct, function, call, args)?
            }
        };
        term.ok_or_else(|| unknown("This use of"))
    }
}

fn scalar<'a>(
    w: Writer<'a>,
    construct: Construct,
    function: &Function,
    call: &Call<'a, Bound>,
    mut args: Vec<Term<'a>>,
) -> Result<Option<Term<'a>>> {
    let words: Vec<_> =
        call.args.iter().filter_map(|arg| if let Arg::Words(words) = arg { Some(*words) } else { None }).collect();
    match (construct, &words[..]) {
        (Construct::Logic(logic), []) => w.logic(logic, &args),
        (Construct::Number(Number::TruncateEither), []) if args.first().is_some_and(|arg| arg.family().is_moment()) => {
            // There, the format DAY is the week's first day.
            let unit =
                args.get(1).map_or(Some("DD"), |unit| unit.string()).filter(|unit| !unit.eq_ignore_ascii_case("DAY"));
            let part = unit.and_then(|unit| w.source.part(unit));
            part.map(|part| w.truncated(part, args[0])).transpose()
        }
        (Construct::Number(Number::TruncateEither), []) => w.maths(Number::Truncate, function.returns, &args),
        (Construct::Number(number), []) => w.maths(number, function.returns, &args),
        (Construct::Text(Text::Trim(_)), [_, ..]) => {
            if words.contains(&"FROM") && !matches!(call.args.iter().rev().nth(1), Some(Arg::Comma)) {
                args.reverse();
            }
            let side = match words[0] {
                "LEADING" => Side::Left,
                "TRAILING" => Side::Right,
                _ => Side::Both,
            };
            w.text_function(Text::Trim(side), &args)
        }
        // A string in the place of the start is a pattern.
        (Construct::Text(Text::Substring(_)), _) if args.iter().skip(1).any(|arg| arg.family().is_text()) => Ok(None),
        (Construct::Text(text @ Text::Substring(_)), ["FOR"]) => w.text_function(text, &[args[0], w.int(1), args[1]]),
        (Construct::Text(text), [] | ["IN" | "FROM"] | ["FROM", "FOR"]) => w.text_function(text, &args),
        (Construct::Date(date), _) => {
            let family = if let Returns::Fixed(family) = function.returns { family } else { Family::Unknown };
            let unit = words.iter().copied().find(|word| !matches!(*word, "FROM" | "TO"));
            w.date_function(date, unit, family, &args)
        }
        _ => Ok(None),
    }
}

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
pub(super) fn native(w: Writer<'_>, name: &str, topic: Topic) -> Result<&'static Function, Diagnostic> {
    let function = w.build.dialect.functions.get(name).filter(|function| function.since.holds_on(w.server));
    function.ok_or_else(|| w.refuse(topic, format_args!("The function {name}")))
}
