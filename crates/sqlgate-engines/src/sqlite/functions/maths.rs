//! <https://sqlite.org/lang_mathfunc.html>. An argument that is no number, or is out of the domain, gives NULL;
//! SQLite itself turns a NaN into NULL.

use std::f64::consts::PI;

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

use super::PURE;
use crate::sqlite::values::number;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave an integer as it is.
const ROUNDING: &[(&str, Unary)] =
    &[("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: &[(&str, Unary)] = &[
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", |x| x * (180.0 / PI)),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", |x| x * (PI / 180.0)),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: &[(&str, Binary)] = &[
    ("atan2", f64::atan2),
    ("log", |base, x| if base == 1.0 { f64::NAN } else { positive(x).ln() / positive(base).ln() }),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub(super) fn register(db: &Connection) -> Result<()> {
    for &(name, round) in ROUNDING {
        db.create_scalar_function(name, 1, PURE, move |context| {
            Ok(match numeric(context.get_raw(0)) {
                Value::Real(x) => Value::Real(round(x)),
                other => other,
            })
        })?;
    }
    for &(name, function) in UNARY {
        db.create_scalar_function(name, 1, PURE, move |context| Ok(real(context.get_raw(0)).map(function)))?;
    }
    for &(name, function) in BINARY {
        db.create_scalar_function(name, 2, PURE, move |context| {
            Ok(real(context.get_raw(0)).zip(real(context.get_raw(1))).map(|(x, y)| function(x, y)))
        })?;
    }
    db.create_scalar_function("pi", 0, PURE, |_| Ok(PI))
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// An integer, a real, or NULL for what is neither and does not spell one.
pub(super) fn numeric(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Integer(x) => Value::Integer(x),
        ValueRef::Real(x) => Value::Real(x),
        ValueRef::Text(text) => str::from_utf8(text).ok().and_then(number).unwrap_or(Value::Null),
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
    }
}

pub(super) fn real(value: ValueRef<'_>) -> Option<f64> {
    match numeric(value) {
        Value::Integer(x) => Some(x as f64),
        Value::Real(x) => Some(x),
        _ => None,
    }
}
