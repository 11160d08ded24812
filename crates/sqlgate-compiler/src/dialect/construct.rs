//! What a dialect's functions mean. Each construct is worked out once, in `translate`, for every target.

use super::meaning::Meaning;

/// What a call means in its source dialect, grouped by topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    /// A choice among values, or a test for NULL.
    Logic(Logic),
    /// A function of numbers.
    Number(Number),
    /// A function of text.
    Text(Text),
    /// A function of dates and timestamps, or a reading of the clock.
    Date(Date),
    /// A function of a group of rows.
    Aggregate(Aggregate),
    /// A function that needs `OVER`.
    Window(Window),
    /// `CONVERT`: a cast whose type is among the arguments.
    Convert,
    /// `GROUPING(key, ...)`.
    Grouping,
}

/// Functions that choose among their operands or test them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    /// The first operand that is not NULL.
    Coalesce,
    /// Like `COALESCE`, with the type of the first operand.
    CoalesceAsFirst,
    /// NULL if the two operands are equal, and otherwise the first.
    NullIf,
    /// `(condition, then, else)`.
    If,
    /// `(value, if not null, if null)`.
    IfNotNull,
    /// `(value, candidate, result, ..., else)`.
    Decode {
        /// A NULL candidate matches a NULL value.
        nulls_match: bool,
    },
    /// Whether its one operand is NULL.
    IsNull,
    /// The largest operand. The source's behaviour says what NULL does.
    Greatest,
    /// The smallest operand, with NULL treated likewise.
    Least,
}

/// Functions of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    /// The value without its sign.
    Abs,
    /// -1, 0 or 1.
    Sign,
    /// The nearest whole number that is not greater.
    Floor,
    /// The nearest whole number that is not less.
    Ceiling,
    /// To a whole number, or to the places that a second operand gives.
    Round,
    /// Makes a float of its operand, and rounds that float's exact value.
    RoundBinary,
    /// Towards zero, at the places that a second operand may give.
    Truncate,
    /// The same, but of a timestamp it is [`Date::Truncate`].
    TruncateEither,
    /// `(dividend, divisor)`, with the dividend's sign.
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

/// Functions of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
    /// Its operands, one after another.
    Concat {
        /// A NULL operand counts as empty; otherwise it makes the result NULL.
        skips_nulls: bool,
    },
    /// `(separator, value, ...)`, passing over NULL values.
    ConcatWith,
    /// The length in characters.
    Length,
    /// The length without trailing spaces.
    TrimmedLength,
    /// The length in UTF-8.
    ByteLength,
    /// Every letter in upper case.
    Upper,
    /// Every letter in lower case.
    Lower,
    /// Upper case for ASCII letters only.
    AsciiUpper,
    /// Lower case for ASCII letters only.
    AsciiLower,
    /// `(text, start)` or `(text, start, length)`.
    Substring(Start),
    /// `(text, count)`: the first characters.
    Left(Negative),
    /// `(text, count)`: the last characters.
    Right(Negative),
    /// `(needle, text)`. An empty needle gives this result.
    NeedleIn(i64),
    /// `(text, needle)`.
    Find,
    /// `(text, prefix)`.
    StartsWith,
    /// `(text, separator, number from 1)`.
    SplitPart,
    /// `(text, needle, replacement)`, at every occurrence.
    Replace,
    /// The same, where an empty needle gives the text even if the replacement is NULL.
    ReplaceUnlessEmpty,
    /// On the side that a keyword names, or else on this one.
    Trim(Side),
    /// `(text, length, filler)`, filling before the text.
    PadLeft(Negative),
    /// `(text, length, filler)`, filling after the text.
    PadRight(Negative),
    /// `(text, count)`.
    Repeat(Negative),
    /// The characters from last to first.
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
    /// It acts as a count of zero.
    IsZero,
    /// The result is NULL.
    IsNull,
    /// The statement fails.
    IsError,
    /// It takes all but that many.
    AllBut,
}

/// The end of a text that is trimmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The start: `LEADING`.
    Left,
    /// The end: `TRAILING`.
    Right,
    /// The start and the end.
    Both,
}

/// Functions of dates and timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Date {
    /// The date in the session's zone.
    Today,
    /// The time, with its fraction of a second.
    Now,
    /// The time to the whole second.
    NowSecond,
    /// The date in UTC.
    UtcToday,
    /// The time in UTC, to the whole second.
    UtcNowSecond,
    /// The part that a keyword or a first operand names.
    Extract,
    /// This part of its one operand, as in `year(d)`.
    Part(Part),
    /// To the start of the part that a keyword or a first operand names.
    Truncate,
    /// A moment without its time of day.
    DateOf,
    /// The last day of a moment's month.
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
    /// The years, months and days between two moments, or from one to today. Only its years and months can be read.
    Age,
    /// `(part, earlier, later)`: the whole units that have passed.
    UnitsBetween,
    /// `(part, earlier, later)`: the boundaries that are crossed.
    BoundariesBetween,
    /// `(moment, format)`.
    Format,
    /// A function that is this one format.
    Formatted(&'static str),
    /// `(text, format)`.
    Parse {
        /// The result is a timestamp, and not a date.
        with_time: bool,
    },
    /// `(moment, modifier, ...)`, as in SQLite.
    Modified(Modified),
}

/// What becomes of a moment after its modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modified {
    /// Its date alone.
    Date,
    /// Its date and time of day.
    Timestamp,
    /// Days since noon on 24 November 4714 BC, with a fraction.
    JulianDay,
    /// Seconds since 1970.
    Epoch,
    /// Text, by a format that precedes the moment.
    Format,
}

/// A field of a moment, or a unit to count or truncate by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The calendar year.
    Year,
    /// From 1 to 4.
    Quarter,
    /// From 1 to 12.
    Month,
    /// Seven days, with no agreed number or first day.
    Week,
    /// The week of ISO 8601, which starts on Monday.
    IsoWeek,
    /// The year that the ISO week belongs to.
    IsoYear,
    /// The day of the month.
    Day,
    /// The day of the year, where 1 January has this number.
    YearDay(i64),
    /// The day of the week, where Sunday has this number.
    FromSunday(i64),
    /// The day of the week, where Monday has this number.
    FromMonday(i64),
    /// From 0 to 23.
    Hour,
    /// From 0 to 59.
    Minute,
    /// Whole seconds, without the fraction.
    Second,
    /// Seconds with their fraction.
    ExactSecond,
    /// Seconds since 1970.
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
    /// These characters, as they are.
    Text(&'static str),
    /// The start of a code that has no translation. Any character that starts no code stands for itself.
    Unknown,
    /// Every letter starts a code.
    Letters,
}

/// How a format writes the name of a month or a day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// `January`.
    Full,
    /// With spaces up to nine characters.
    Padded,
    /// `Jan`.
    Short,
    /// `JAN`.
    ShortUpper,
}

/// Functions of a group of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// As an integer of this many bytes.
    Count(u16),
    /// A sum that is NULL over no rows.
    Sum,
    /// A float sum that is 0 over no rows.
    Total,
    /// The mean, to the digits that the source keeps.
    Average,
    /// The smallest value that is not NULL.
    Min,
    /// The largest value that is not NULL.
    Max,
    /// Whether all values that are not NULL are true.
    Every,
    /// Whether some value is true.
    Any,
    /// A variance or, with `root`, a standard deviation.
    Variance {
        /// Divides by one less than the count; otherwise by the count.
        sample: bool,
        /// Takes the square root of the variance.
        root: bool,
    },
    /// Joins text, with this separator unless the second operand gives one.
    Join(&'static str),
    /// Joins the concatenation of its operands, with commas unless `SEPARATOR` follows.
    JoinAll,
}

/// Window functions, by what they read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// A number from the row's position in its partition: `rank`, `ntile`, `cume_dist`.
    Ranking,
    /// `(value, offset, default)`.
    Neighbour,
    /// A value from the frame: `first_value`, `nth_value`.
    InFrame,
}
