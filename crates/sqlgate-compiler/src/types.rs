//! What the compiler knows of a value's type, and the values that travel as parameters.

use serde::{Deserialize, Serialize};

/// Types that behave alike in expressions, on any engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// Nothing is known, so nothing that depends on the type can be proved.
    #[default]
    Unknown,
    /// The literal `NULL`.
    Null,
    Boolean,
    Integer,
    Decimal,
    Float,
    Text,
    /// Text padded to a fixed length.
    Char,
    Binary,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Uuid,
    Array,
    /// A known type of no family above: an enum, a range, an extension's type.
    Other,
}

impl Family {
    pub fn is_number(self) -> bool {
        matches!(self, Family::Integer | Family::Decimal | Family::Float)
    }

    pub fn is_text(self) -> bool {
        matches!(self, Family::Text | Family::Char)
    }

    /// Whether it is a date, with or without a time of day.
    pub fn is_moment(self) -> bool {
        matches!(self, Family::Date | Family::Timestamp | Family::TimestampTz)
    }
}

/// A family, with the sizes that matter to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    pub family: Family,
    /// Digits of a decimal, characters of text, bytes of an integer or a float.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u16>,
    /// Digits after a decimal's point. An interval of whole days has 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<u8>,
}

impl Type {
    pub const UNKNOWN: Type = Type::of(Family::Unknown);

    pub const fn of(family: Family) -> Type {
        Type { family, size: None, scale: None }
    }
}

/// One exact value: a parameter of a command, or a cell of a preview.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Every digit, as text. Also an integer that `i64` cannot hold.
    Decimal(String),
    /// Text, or any other type in the form that results show it in.
    Text(String),
    Binary(Vec<u8>),
}

/// A value that is bound to a placeholder of a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub value: Value,
    /// What the value is. It tells a driver that a [`Value::Text`] is a date, say.
    pub ty: Type,
}
