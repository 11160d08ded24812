//! What a dialect's functions mean. Each construct is worked out once, in `translate`, for every target.

use super::meaning::Meaning;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Logic(Logic),
    Number(Number),
    Text(Text),
    Date(Date),
    Aggregate(Aggregate),
    Window(Window),
    /// `CONVERT`: a cast whose type is among the arguments.
    Convert,
    /// `GROUPING(key, ...)`.
    Grouping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    Coalesce,
    /// Like `COALESCE`, with the type of the first operand.
    CoalesceAsFirst,
    NullIf,
    /// `(condition, then, else)`.
    If,
    /// `(value, if not null, if null)`.
    IfNotNull,
    /// `(value, candidate, result, ..., else)`.
    Decode {
        nulls_match: bool,
    },
    IsNull,
    Greatest,
    Least,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Abs,
    Sign,
    Floor,
    Ceiling,
    Round,
    /// Makes a float of its operand, and rounds that float's exact value.
    RoundBinary,
    Truncate,
    /// The same, but of a timestamp it is [`Date::Truncate`].
    TruncateEither,
    Remainder,
    /// Gives the dividend where the divisor is zero.
    RemainderOrDividend,
    /// A function of floats with this many operands.
    Real(Meaning, usize),
    /// Of one operand, this logarithm; of two, that of the second to the base of the first.
    Logarithm(Meaning),
    /// From 0 up to 1.
    Random,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
    Concat {
        skips_nulls: bool,
    },
    /// `(separator, value, ...)`, passing over NULL values.
    ConcatWith,
    Length,
    /// The length without trailing spaces.
    TrimmedLength,
    /// The length in UTF-8.
    ByteLength,
    Upper,
    Lower,
    AsciiUpper,
    AsciiLower,
    Substring(Start),
    Left(Negative),
    Right(Negative),
    /// `(needle, text)`, where an empty needle is found at this place.
    NeedleIn(i64),
    /// `(text, needle)`.
    Find,
    StartsWith,
    /// `(text, separator, number from 1)`.
    SplitPart,
    Replace,
    /// On the side that a keyword names, or else on this one.
    Trim(Side),
    PadLeft(Negative),
    PadRight(Negative),
    Repeat(Negative),
    Reverse,
}

/// How a substring reads a start that is not positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// It lies before the text and uses up length. A negative length is an error.
    Before,
    /// It counts from the end. Zero, or a start before the text, gives nothing.
    FromEnd,
    /// The same, but zero is one.
    FromEndOrOne,
    /// It counts from the end and may lie before the text. A negative length reaches backwards.
    Signed,
}

/// What a negative count does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Negative {
    IsZero,
    IsNull,
    IsError,
    /// It takes all but that many.
    AllBut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
    Both,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Date {
    Today,
    Now,
    /// The time to the whole second.
    NowSecond,
    UtcToday,
    UtcNowSecond,
    /// The part that a keyword or a first operand names.
    Extract,
    Part(Part),
    /// To the start of the part that a keyword or a first operand names.
    Truncate,
    DateOf,
    LastDay,
    /// `(year, month, day)`.
    Make,
    /// `(moment, interval or days)`, times this sign.
    Shift(i64),
    /// `(part, count, moment)`.
    Add {
        /// Adding months keeps the fraction of a second.
        exact: bool,
    },
    /// Seconds since 1970 as a timestamp in the session's zone.
    FromEpoch,
    /// `(moment, months)`, where a month's last day stays the last.
    AddMonthsAtEnd,
    /// `(later, earlier)` in days.
    DaysBetween,
    /// `(part, earlier, later)`: the whole units that have passed.
    UnitsBetween,
    /// `(part, earlier, later)`: the boundaries that are crossed.
    BoundariesBetween,
    /// `(moment, format)`.
    Format,
    /// A function that is this one format.
    Formatted(&'static str),
    /// `(text, format)`, giving a date or, with `true`, a timestamp.
    Parse(bool),
    /// `(moment, modifier, ...)`, as in SQLite.
    Modified(Modified),
}

/// What becomes of a moment after its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modified {
    Date,
    Timestamp,
    JulianDay,
    Epoch,
    /// Text, by a format that precedes the moment.
    Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Year,
    Quarter,
    Month,
    /// Seven days, with no agreed number or first day.
    Week,
    IsoWeek,
    IsoYear,
    Day,
    /// Counted from this number.
    YearDay(i64),
    /// Counted from this number on Sunday.
    FromSunday(i64),
    /// Counted from this number on Monday.
    FromMonday(i64),
    Hour,
    Minute,
    Second,
    /// Seconds with their fraction.
    ExactSecond,
    Epoch,
}

/// One code of a date format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// These characters of `YYYY-MM-DD HH:MM:SS`, from and up to.
    Iso(usize, usize),
    /// A part's number, with zeros up to this width.
    Number(Part, i64),
    /// The English name of the month or the day.
    Name(Part, Name),
    Text(&'static str),
    /// The start of a code that has no translation. Any character that starts no code stands for itself.
    Unknown,
    /// Every letter starts a code.
    Letters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Full,
    /// With spaces up to nine characters.
    Padded,
    Short,
    ShortUpper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// As an integer of this many bytes.
    Count(u16),
    Sum,
    /// A float sum that is 0 over no rows.
    Total,
    Average,
    Min,
    Max,
    Every,
    Any,
    /// A variance or, with `root`, a standard deviation.
    Spread {
        sample: bool,
        root: bool,
    },
    /// Joins text, with this separator unless the second operand gives one.
    Join(&'static str),
    /// Joins the concatenation of its operands, with commas unless `SEPARATOR` follows.
    JoinAll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// A number from the row's place: `rank`, `ntile`, `cume_dist`.
    Place,
    /// `(value, offset, default)`.
    Neighbour,
    /// A value from the frame: `first_value`, `nth_value`.
    InFrame,
}
