//! The basic operations that every translation is built from. Each is a [`Meaning`], and each dialect has one SQL
//! template for it in its `templates.rs`.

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
    FailIf,
    /// A boolean value as 1 or 0.
    BooleanNumber,
    /// A boolean value in the type that results should show.
    AsBoolean,
    /// The same value, as a column before `INTERSECT` or `EXCEPT` that may meet NULL after it.
    Nullable,
    /// Of any number of operands. NULL is treated as [`super::behaviour::Behaviour::extremes_skip_nulls`] says.
    Greatest,
    /// The smallest operand, with NULL treated as in [`Meaning::Greatest`].
    Least,

    /// A whole number of any type, or its digits, as a signed 64-bit integer.
    AsInteger,
    /// `(number, scale)`: the nearest decimal of that scale.
    AsDecimal,
    /// A number as a double.
    AsFloat,
    /// A literal with an exponent, as a double.
    FloatLiteral,
    /// Of integers, towards zero.
    WholeQuotient,
    /// Of exact numbers, to fifteen digits or more.
    Quotient,
    /// With the dividend's sign. Zero fails as it does in a quotient.
    Remainder,
    /// The bits that both integers have.
    BitAnd,
    /// The bits that either integer has.
    BitOr,
    /// The value without its sign.
    Abs,
    /// -1, 0 or 1.
    Sign,
    /// The nearest whole number that is not greater.
    Floor,
    /// The nearest whole number that is not less.
    Ceiling,
    /// `(exact number, places)`, with halves away from zero.
    Round,
    /// `(exact number, places)`, towards zero.
    Truncate,
    /// A float to a whole float, with halves as [`super::behaviour::Behaviour::float_rounding`] says.
    RoundFloat,
    /// A float to a whole float, towards zero.
    TruncateFloat,
    /// The square root of a float that is not negative.
    Sqrt,
    /// e to the power of a float.
    Exp,
    /// The natural logarithm of a positive float.
    Ln,
    /// The logarithm of a positive float to base 10.
    Log10,
    /// `(base, exponent)`, of floats.
    Power,
    /// Of an angle in radians.
    Sin,
    /// Of an angle in radians.
    Cos,
    /// Of an angle in radians.
    Tan,
    /// In radians, of a float from -1 to 1.
    Asin,
    /// In radians, of a float from -1 to 1.
    Acos,
    /// In radians.
    Atan,
    /// The constant, as a float.
    Pi,
    /// A new float on each call, from 0 up to 1.
    Random,

    /// Of any number of operands.
    Concat,
    /// The same text, in a type that pads nothing.
    Varying,
    /// The same text, in a type that has room for much more.
    LongText,
    /// Text of the engine's default collation, compared by code point.
    Exact,
    /// Text of any collation, equal only to text of the same code points.
    Uncollated,
    /// NULL for the empty string, and otherwise the same text.
    NullIfEmpty,
    /// An integer as its digits.
    IntegerText,
    /// `(decimal, scale)`.
    DecimalText,
    /// In characters.
    Length,
    /// In UTF-8.
    ByteLength,
    /// Every letter in upper case, beyond ASCII too.
    Upper,
    /// Every letter in lower case, beyond ASCII too.
    Lower,
    /// `(text, start from 1, length from 0)`.
    Substring,
    /// `(text, start from 1)`.
    Rest,
    /// `(text, needle)`: from 1, and 0 if absent. An empty needle is at 1.
    Find,
    /// `(text, needle, replacement)`, exactly as written. An empty needle changes nothing.
    Replace,
    /// Text without its leading spaces.
    TrimSpacesLeft,
    /// Text without its trailing spaces.
    TrimSpacesRight,
    /// `(text, character)`.
    TrimLeft,
    /// `(text, character)`, at the end.
    TrimRight,
    /// `(text, characters)`: any of them.
    TrimSetLeft,
    /// `(text, characters)`: any of them, at the end.
    TrimSetRight,
    /// `(text, length from 0, character)`. Longer text is cut.
    PadLeft,
    /// As [`Meaning::PadLeft`], filling after the text.
    PadRight,
    /// `(text, count from 0)`.
    Repeat,
    /// The characters from last to first.
    Reverse,
    /// `(text, pattern)`: whether it matches a `GLOB` pattern.
    Glob,

    /// Of text in ISO 8601.
    ReadDate,
    /// Of text in ISO 8601.
    ReadTimestamp,
    /// Of text in ISO 8601.
    ReadTime,
    /// A date or a timestamp as a date.
    AsDate,
    /// A date or a timestamp as a timestamp. Equal moments compare equal afterwards.
    AsTimestamp,
    /// A date or a timestamp as `YYYY-MM-DD HH:MM:SS`.
    MomentText,
    /// The present timestamp in the session's zone.
    Now,
    /// The present timestamp in UTC.
    UtcNow,
    /// The present date in the session's zone.
    Today,
    /// A moment's calendar year.
    Year,
    /// From 1 to 12.
    Month,
    /// The day of the month, from 1.
    Day,
    /// From 1.
    YearDay,
    /// From 0 on Sunday.
    Weekday,
    /// A timestamp's hour, from 0 to 23.
    Hour,
    /// From 0 to 59.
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
    /// `(timestamp, count)`.
    ShiftDays,
    /// A day that the month lacks becomes its last.
    ShiftMonths,
    /// Moves a timestamp by seconds.
    ShiftSeconds,

    /// The name of the aggregate that counts rows. For an aggregate, the template is only its name.
    Count,
    /// The name of the variance that divides by one less than the count.
    SampleVariance,
    /// The name of the variance that divides by the count.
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
            Uncollated => ("Comparing exactly a column whose collation ignores case or accents", Topic::Text),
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
    /// Arithmetic and the functions of numbers.
    Numbers,
    /// The functions of text.
    Text,
    /// `LIKE` and other matching.
    Patterns,
    /// Dates, times and intervals.
    Dates,
    /// Conversions between types.
    Casts,
    /// JSON, and the arrays for which it stands in.
    Documents,
    /// Functions of groups, and grouping.
    Aggregates,
    /// Window functions and their frames.
    Windows,
    /// Joins, subqueries and set operations.
    Queries,
    /// Limits and offsets.
    Paging,
}
