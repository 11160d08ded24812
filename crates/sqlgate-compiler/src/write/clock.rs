//! Freezes the clock: each call that reads it is evaluated once, and is a constant from then on.

use serde::{Deserialize, Serialize};

use super::survey::Survey;
use crate::budget::Meter;
use crate::compile::Options;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::dialect::Volatility;
use crate::render::{Command, Renderer};
use crate::tree::bound::{Body, Callee, Expr, Item};
use crate::tree::build::Build;
use crate::tree::expr::{Kind, Literal, TypeHead, TypeName};
use crate::tree::rewrite::{Rewrite, walk_expr};
use crate::types::{Type, Value};

/// The most different readings in a batch. They are the columns of one query.
const MAX_READINGS: usize = 250;

/// What one call that reads the clock gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// The value.
    pub value: Value,
    /// The engine's name for its type.
    pub type_name: String,
}

/// A pass over trees in the target's terms.
pub(super) struct Clock<'a> {
    meter: &'a Meter<'a>,
    options: &'a Options<'a>,
    readings: &'a [Reading],
    /// The different calls met so far, each with its rendering.
    calls: Vec<(Command, Expr<'a>)>,
}

impl<'a> Clock<'a> {
    pub fn new(meter: &'a Meter<'a>, options: &'a Options<'a>, readings: &'a [Reading]) -> Self {
        Self { meter, options, readings, calls: Vec::new() }
    }

    /// The query for the readings that are still needed.
    pub fn command(&self) -> Result<Option<Command>> {
        if self.calls.len() == self.readings.len() {
            return Ok(None);
        }
        let build = self.build(Span::default());
        let items: Vec<_> = self.calls.iter().map(|(_, expr)| Item { expr, alias: None }).collect();
        let select = build.alloc(build.select(build.slice(&items), None, None));
        let mut renderer = self.renderer();
        renderer.query(build.alloc(build.query(Body::Select(select), &[])))?;
        renderer.finish(Vec::new()).map(Some)
    }

    fn build(&self, span: Span) -> Build<'a> {
        Build { meter: self.meter, dialect: self.options.target, span }
    }

    fn renderer(&self) -> Renderer<'a> {
        Renderer::new(self.meter, self.options)
    }

    fn freeze(&mut self, call: Expr<'a>) -> Result<Expr<'a>> {
        let mut renderer = self.renderer();
        renderer.expr(call)?;
        let rendered = renderer.finish(Vec::new())?;
        self.meter.charge(self.calls.len())?;
        let place = self.calls.iter().position(|(known, _)| *known == rendered).unwrap_or(self.calls.len());
        if place == MAX_READINGS {
            let message = format!("A batch may read the clock in {MAX_READINGS} different ways");
            return Err(Diagnostic::new("resource.work", message).at(call.span));
        }
        if place == self.calls.len() {
            self.calls.push((rendered, call));
        }
        self.readings.get(place).map_or(Ok(call), |reading| self.constant(reading, call))
    }

    fn constant(&self, reading: &'a Reading, call: Expr<'a>) -> Result<Expr<'a>> {
        let (build, arena) = (self.build(call.span), self.meter.arena);
        let number = |digits: String| Ok(build.node(Kind::Literal(Literal::Number(arena.alloc_str(&digits)))));
        let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let text = match &reading.value {
            Value::Null => return Ok(build.node(Kind::Literal(Literal::Null))),
            Value::Integer(value) if *value >= 0 => return number(value.to_string()),
            Value::Float(value) if value.is_finite() && value.is_sign_positive() => {
                return number(format!("{value:e}"));
            }
            Value::Decimal(digits) if is_digits(digits) => return number(digits.clone()),
            Value::Text(text) if !text.contains('\0') => text.as_str(),
            _ => {
                return Err(
                    Diagnostic::new("capability.volatile", "This reading of the clock cannot be frozen").at(call.span)
                );
            }
        };
        let form = (self.options.target.writes.frozen_as)(call.ty.family, &reading.type_name);
        let named = |name| type_name(build, TypeHead::Builtin(name), call.ty);
        let operand =
            build.node(form.typed.map_or(Kind::Literal(Literal::String(text)), |name| Kind::Typed(named(name), text)));
        Ok(form.cast.map_or(operand, |name| build.node(Kind::Cast { operand, to: named(name), or_null: false })))
    }
}

pub(super) fn type_name<'a>(build: Build<'a>, head: TypeHead<'a>, ty: Type) -> &'a TypeName<'a> {
    build.alloc(TypeName { head, parts: &[], dimensions: 0, ty, label: "", span: build.span })
}

impl<'a> Rewrite<'a> for Clock<'a> {
    fn meter(&self) -> &'a Meter<'a> {
        self.meter
    }

    fn expr(&mut self, expr: Expr<'a>) -> Result<Expr<'a>> {
        if let Kind::Call(call) = expr.kind
            && match call.function {
                Callee::Builtin(function) => function.volatility_of(call) == Volatility::Clock,
                Callee::Template(meaning, _) => meaning.reads_clock(),
                Callee::Granted { .. } => false,
            }
            && Survey::of(self.meter, [expr])?.is_constant()
        {
            return self.freeze(expr);
        }
        walk_expr(self, expr)
    }
}
