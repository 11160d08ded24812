//! The few operations that every translation is built from. Each dialect says once how it writes each of them.

macro_rules! meanings {
    ($($(#[$doc:meta])* $meaning:ident,)*) => {
        /// An operation with one exact definition. Each gives NULL for a NULL operand, unless it says otherwise, and
        /// is never asked for a value outside what it defines.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Meaning {
            $($(#[$doc])* $meaning,)*
        }

        impl Meaning {
            /// Every meaning.
            pub const ALL: &[Meaning] = &[$(Meaning::$meaning,)*];
        }
    };
}

meanings! {
    /// `(value, condition, message)`: the value, but an error with the message if the condition is true.
    Unless,
    /// A boolean value as 1 or 0.
    BooleanNumber,
    /// A boolean value in the type that results should show.
    AsBoolean,
    /// Of any number of operands. NULL is treated as [`super::behaviour::Behaviour::extremes_skip_nulls`] says.
    Greatest,
    Least,

    /// A whole number of any type, or its digits, as a signed 64-bit integer.
    AsInteger,
    /// `(number, scale)`: the nearest decimal of that scale.
    AsDecimal,
    AsFloat,
    /// Of integers, towards zero.
    WholeQuotient,
    /// Of exact numbers, to fifteen digits or more.
    Quotient,
    /// With the dividend's sign. Zero fails as it does in a quotient.
    Remainder,
    BitAnd,
    BitOr,
    Abs,
    Sign,
    Floor,
    Ceiling,
    /// `(exact number, places)`, with halves away from zero.
    Round,
    /// `(exact number, places)`, towards zero.
    Truncate,
    /// A float to a whole float, with halves as [`super::behaviour::Behaviour::float_rounding`] says.
    RoundFloat,
    TruncateFloat,
    Sqrt,
    Exp,
    Ln,
    Log10,
    Power,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Pi,
    Random,

    /// Of any number of operands.
    Concat,
    /// The same text, in a type that pads nothing.
    Varying,
    /// The same text, in a type that has room for much more.
    LongText,
    /// The same text, compared by code point.
    Exact,
    NullIfEmpty,
    IntegerText,
    /// `(decimal, scale)`.
    DecimalText,
    /// In characters.
    Length,
    /// In UTF-8.
    ByteLength,
    Upper,
    Lower,
    /// `(text, start from 1, length from 0)`.
    Substring,
    /// `(text, start from 1)`.
    Rest,
    /// `(text, needle)`: from 1, and 0 if absent. An empty needle is at 1.
    Find,
    /// `(text, needle, replacement)`, exactly as written. An empty needle changes nothing.
    Replace,
    TrimSpacesLeft,
    TrimSpacesRight,
    /// `(text, character)`.
    TrimLeft,
    TrimRight,
    /// `(text, characters)`: any of them.
    TrimSetLeft,
    TrimSetRight,
    /// `(text, length from 0, character)`. Longer text is cut.
    PadLeft,
    PadRight,
    /// `(text, count from 0)`.
    Repeat,
    Reverse,
    /// `(text, pattern)`: whether it matches a `GLOB` pattern.
    Glob,

    /// Of text in ISO 8601.
    ReadDate,
    ReadTimestamp,
    ReadTime,
    /// A date or a timestamp as a date.
    AsDate,
    /// A date or a timestamp as a timestamp. Equal moments compare equal afterwards.
    AsTimestamp,
    /// A date or a timestamp as `YYYY-MM-DD HH:MM:SS`.
    MomentText,
    Now,
    UtcNow,
    Today,
    Year,
    Month,
    Day,
    /// From 1.
    YearDay,
    /// From 0 on Sunday.
    Weekday,
    /// These three are of a timestamp.
    Hour,
    Minute,
    /// Without its fraction.
    Second,
    /// Microseconds from 1970 to a timestamp, on its own clock.
    Microseconds,
    /// Seconds from 0 since 1970 in UTC, as a timestamp in the session's zone.
    FromEpoch,
    /// `(later date, earlier date)`.
    DaysBetween,
    /// `(date, count)`.
    AddDays,
    /// `(date, count)`. A day that the month lacks becomes its last.
    AddMonths,
    /// These three are `(timestamp, count)`.
    ShiftDays,
    ShiftMonths,
    ShiftSeconds,

    /// The names of aggregates.
    Count,
    SampleVariance,
    PopulationVariance,
}

impl Meaning {
    /// Whether it reads the date or the time.
    pub fn reads_clock(self) -> bool {
        matches!(self, Meaning::Now | Meaning::UtcNow | Meaning::Today)
    }

    /// Its name in a refusal, and what it is about.
    pub fn title(self) -> (&'static str, Topic) {
        use Meaning::*;
        match self {
            Greatest | Least => ("GREATEST or LEAST", Topic::Numbers),
            ByteLength => ("The length of text in bytes", Topic::Text),
            TrimLeft | TrimRight | TrimSetLeft | TrimSetRight => ("Trimming these characters", Topic::Text),
            Reverse => ("Reversing text", Topic::Text),
            ReadTime => ("A time of day", Topic::Dates),
            UtcNow | FromEpoch => ("The time in UTC", Topic::Dates),
            AddMonths | ShiftMonths => ("Adding months", Topic::Dates),
            SampleVariance | PopulationVariance => ("A variance or a standard deviation", Topic::Aggregates),
            _ => ("This operation", Topic::Numbers),
        }
    }
}

/// What a refused construct is about, so that the hint can name the target's own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Numbers,
    Text,
    Patterns,
    Dates,
    Casts,
    /// JSON, and the arrays for which it stands in.
    Documents,
    Aggregates,
    Windows,
    /// Joins, subqueries and set operations.
    Queries,
    Paging,
}
