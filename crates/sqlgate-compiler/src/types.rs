//! What the compiler knows of a value's type, and the values that travel as parameters.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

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
    /// A truth value.
    Boolean,
    /// A whole number of any width.
    Integer,
    /// An exact number that may have a fraction.
    Decimal,
    /// A binary floating-point number.
    Float,
    /// Text of varying length.
    Text,
    /// Text padded to a fixed length.
    Char,
    /// A string of bytes.
    Binary,
    /// A day, with no time.
    Date,
    /// A time of day, with no date.
    Time,
    /// A date and a time, with no zone.
    Timestamp,
    /// A date and a time, with a zone.
    TimestampTz,
    /// A length of time.
    Interval,
    /// A document of one of the engine's JSON types.
    Json,
    /// A 128-bit identifier in a type of its own.
    Uuid,
    /// An array, whatever its elements are.
    Array,
    /// A known type of no family above: an enum, a range, an extension's type.
    Other,
}

impl Family {
    /// A value of it, in messages.
    pub fn title(self) -> &'static str {
        match self {
            Family::Unknown => "a value of unknown type",
            Family::Null => "NULL",
            Family::Boolean => "a boolean",
            Family::Integer => "an integer",
            Family::Decimal => "a decimal",
            Family::Float => "a float",
            Family::Text | Family::Char => "text",
            Family::Binary => "bytes",
            Family::Date => "a date",
            Family::Time => "a time",
            Family::Timestamp => "a timestamp",
            Family::TimestampTz => "a timestamp with a zone",
            Family::Interval => "an interval",
            Family::Json => "JSON",
            Family::Uuid => "a UUID",
            Family::Array => "an array",
            Family::Other => "a value of one of the engine's own types",
        }
    }

    /// Whether it is an integer, a decimal or a float.
    pub fn is_number(self) -> bool {
        matches!(self, Family::Integer | Family::Decimal | Family::Float)
    }

    /// Whether it is text, padded or not.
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
    /// How its values behave in expressions.
    pub family: Family,
    /// Digits of a decimal, characters of text, bytes of an integer or a float.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u16>,
    /// Digits after a decimal's point. An interval of whole days has 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<u8>,
}

impl Type {
    /// The type of which nothing is known.
    pub const UNKNOWN: Type = Type::of(Family::Unknown);

    /// A type of this family, with no known size or scale.
    pub const fn of(family: Family) -> Type {
        Type { family, size: None, scale: None }
    }
}

/// One exact value: a parameter of a command, or a cell of a preview. Values compare by representation, not as SQL
/// does: NULL equals NULL, and NaN equals NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    /// SQL's NULL, of any type.
    Null,
    /// A truth value.
    Boolean(bool),
    /// A whole number that fits 64 signed bits.
    Integer(i64),
    /// Serialized as text, so that NaN and every digit survive.
    Float(#[serde(with = "float_text")] f64),
    /// Every digit, as text. Also an integer that `i64` cannot hold.
    Decimal(String),
    /// Text, or any other type in the form that results show it in.
    Text(String),
    /// Bytes, serialized as hex digits.
    Binary(#[serde(with = "hex_text")] Vec<u8>),
}

impl Value {
    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Value>() + self.representation().2.map_or(0, <[u8]>::len)
    }

    /// The variant, its number and its bytes, by which values are compared and hashed. A variant without bytes gives
    /// `None` and not an empty slice, since comparing two empty slices still calls `memcmp`, on its slowest path.
    fn representation(&self) -> (u8, i64, Option<&[u8]>) {
        match self {
            Value::Null => (0, 0, None),
            Value::Boolean(value) => (1, i64::from(*value), None),
            Value::Integer(value) => (2, *value, None),
            Value::Float(value) => (3, value.to_bits().cast_signed(), None),
            Value::Decimal(digits) => (4, 0, Some(digits.as_bytes())),
            Value::Text(text) => (5, 0, Some(text.as_bytes())),
            Value::Binary(bytes) => (6, 0, Some(bytes)),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.representation() == other.representation()
    }
}

impl Eq for Value {}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.representation().cmp(&other.representation())
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.representation().hash(state);
    }
}

/// JSON numbers hold no NaN, and are not always read back to the same float.
mod float_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{value:e}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// A value that is bound to a placeholder of a command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// What the engine receives.
    pub value: Value,
    /// What the value is. It tells a driver that a [`Value::Text`] is a date, say.
    pub ty: Type,
}

mod hex_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(bytes))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        hex::decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
