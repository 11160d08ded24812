//! Firebird's errors. The server sends only numbers and arguments, and each client supplies the words.

use super::link::Link;
use crate::error::{Class, Error, Result};

const END: u32 = 0;
const CODE: u32 = 1;
const STRING: u32 = 2;
const INTERPRETED: u32 = 5;
const WARNING: u32 = 18;
const SQL_STATE: u32 = 19;

/// The codes left out of messages, since they only say where the next one comes from, or quote a row.
const OMITTED_CODES: [u32; 6] = [335_544_436, 335_544_569, 335_544_570, 335_544_842, 335_545_072, 336_397_208];

/// The class and our words for a code. `@1` is its first argument.
#[rustfmt::skip]
const MESSAGES: &[(u32, Class, &str)] = &[
    (335_544_321, Class::Other, "A value cannot be computed or does not fit"),
    (335_544_334, Class::Other, "The text \"@1\" cannot be converted"),
    (335_544_336, Class::Conflict, "Another transaction is in the way"),
    (335_544_344, Class::Other, "The server cannot @1 the file @2"),
    (335_544_345, Class::LockTimeout, "Another transaction holds a lock"),
    (335_544_347, Class::Constraint, "The value is not allowed in the column @1"),
    (335_544_349, Class::Constraint, "The unique index @1 already holds this value"),
    (335_544_352, Class::Other, "The login lacks the @1 privilege on @2 @3"),
    (335_544_359, Class::Other, "The column cannot be assigned"),
    (335_544_361, Class::Other, "The transaction is read-only"),
    (335_544_375, Class::Unavailable, "The database is unavailable"),
    (335_544_378, Class::Other, "The server does not support this"),
    (335_544_381, Class::Other, "The statement is beyond a limit of the server"),
    (335_544_382, Class::Other, "@1"),
    (335_544_421, Class::Unavailable, "The server rejects the connection"),
    (335_544_451, Class::Conflict, "the row was changed or locked meanwhile"),
    (335_544_466, Class::Constraint, "The foreign key @1 of @2 would be broken"),
    (335_544_472, Class::Unavailable, "The user name or password is wrong"),
    (335_544_510, Class::LockTimeout, "A lock did not come free in time"),
    (335_544_517, Class::Other, "The database raised an exception"),
    (335_544_528, Class::Unavailable, "The database is shut down"),
    (335_544_558, Class::Constraint, "The check constraint @1 of @2 would be broken"),
    (335_544_565, Class::Other, "a character is missing from the character set"),
    (335_544_573, Class::Other, "The type of an expression is unknown"),
    (335_544_578, Class::Other, "Unknown column"),
    (335_544_580, Class::Other, "Unknown table"),
    (335_544_586, Class::Other, "Unknown function"),
    (335_544_606, Class::Other, "The expression cannot be evaluated"),
    (335_544_634, Class::Other, "Syntax error"),
    (335_544_652, Class::Other, "A subquery that must give one row gave several"),
    (335_544_663, Class::TooComplex, "The recursion went deeper than the server allows, which is 1,024 levels"),
    (335_544_665, Class::Constraint, "The key @1 of @2 already holds this value"),
    (335_544_669, Class::Other, "The numbers of columns differ"),
    (335_544_702, Class::Other, "The pattern's escape sequence is invalid"),
    (335_544_709, Class::Other, "An aggregate is not allowed here"),
    (335_544_734, Class::Other, "check the database's path or alias"),
    (335_544_772, Class::Other, "division by zero"),
    (335_544_775, Class::Other, "floating-point overflow"),
    (335_544_778, Class::Other, "division by zero"),
    (335_544_779, Class::Other, "integer overflow"),
    (335_544_794, Class::Cancelled, "The statement was cancelled"),
    (335_544_800, Class::TooComplex, "The statement reads more than 255 tables and subqueries, counting each use of a CTE"),
    (335_544_810, Class::Other, "The date is out of range"),
    (335_544_822, Class::Other, "WHERE cannot hold an aggregate or a window function"),
    (335_544_823, Class::Other, "GROUP BY cannot hold an aggregate or a window function"),
    (335_544_824, Class::Other, "The @1 uses a column that is neither grouped nor aggregated"),
    (335_544_831, Class::Other, "The server's configuration denies the @1 at @2"),
    (335_544_836, Class::Other, "The concatenation is longer than 32,765 bytes"),
    (335_544_837, Class::Other, "SUBSTRING cannot start at @1"),
    (335_544_838, Class::Constraint, "the referenced row does not exist"),
    (335_544_839, Class::Constraint, "other rows refer to this one"),
    (335_544_849, Class::Other, "The text is not valid in its character set"),
    (335_544_853, Class::Other, "SUBSTRING cannot take the length @1"),
    (335_544_856, Class::Unavailable, "The connection was shut down"),
    (335_544_878, Class::Conflict, "by transaction @1"),
    (335_544_884, Class::Other, "The SIMILAR TO pattern is invalid"),
    (335_544_912, Class::Other, "The time is out of range"),
    (335_544_913, Class::Other, "The timestamp is out of range"),
    (335_544_914, Class::Other, "the text is too long"),
    (335_544_916, Class::Other, "the number is out of range"),
    (335_544_960, Class::Other, "The argument of @1 must be positive"),
    (335_544_967, Class::Other, "The argument of @1 must not be negative"),
    (335_545_033, Class::Other, "it has @2 characters, and @1 fit"),
    (335_545_064, Class::Unavailable, "The server's WireCrypt setting does not go with this sslmode"),
    (335_545_065, Class::Unavailable, "The server demands wire encryption, so sslmode must not be disable"),
    (335_545_106, Class::Unavailable, "The login failed; the server's firebird.log says why"),
    (335_545_127, Class::Timeout, "the server's time limit ran out"),
    (335_545_128, Class::Timeout, "the connection's time limit ran out"),
    (335_545_129, Class::Timeout, "the statement's time limit ran out"),
    (336_003_085, Class::Other, "A column's name is ambiguous between @1 and @2"),
    (336_397_211, Class::TooComplex, "an IN list may have @1 values, so join shorter lists with OR"),
];

/// Reads a status vector. `None` is success.
pub async fn read(link: &mut Link) -> Result<Option<Error>> {
    let mut parts: Vec<(u32, Vec<String>)> = Vec::new();
    let mut in_warnings = false;
    loop {
        let kind = link.number().await?;
        let argument = match kind {
            END => return Ok(error(&parts)),
            STRING | INTERPRETED | SQL_STATE => link.text().await?,
            _ => link.number().await?.cast_signed().to_string(),
        };
        in_warnings |= kind == WARNING;
        match (kind, parts.last_mut()) {
            _ if in_warnings || kind == SQL_STATE => {}
            (CODE, _) => parts.extend(argument.parse().ok().filter(|code| *code != 0).map(|code| (code, Vec::new()))),
            (_, Some((_, arguments))) => arguments.push(argument),
            (_, None) => {}
        }
    }
}

fn error(parts: &[(u32, Vec<String>)]) -> Option<Error> {
    let shown: Vec<_> = parts.iter().filter(|(code, _)| !OMITTED_CODES.contains(code)).collect();
    let code = shown.first().copied().or(parts.first())?.0;
    let known = |code: u32| MESSAGES.iter().find(|(known, ..)| *known == code);
    let classes = || shown.iter().filter_map(|(code, _)| Some(known(*code)?.1));
    // Firebird reports a time limit as a cancellation first, and an expired wait for a row as a conflict first.
    let class = classes().find(|class| matches!(class, Class::Timeout | Class::LockTimeout));
    let class = class.or_else(|| classes().find(|class| *class != Class::Other)).unwrap_or(Class::Other);
    let words = shown.iter().map(|(code, arguments)| match known(*code) {
        Some((.., template)) => fill(template, arguments),
        None => format!("Firebird error {code} {}", arguments.join(", ")).trim_end().to_owned(),
    });
    let message = words.reduce(|all, next| format!("{all}: {next}"));
    Some(Error::engine(class, code, message.unwrap_or_else(|| format!("Firebird error {code}"))))
}

fn fill(template: &str, arguments: &[String]) -> String {
    let mut pieces = template.split('@');
    let mut text = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let (number, rest) = piece.split_at(1);
        text += number.parse::<usize>().ok().and_then(|number| arguments.get(number - 1)).map_or("?", String::as_str);
        text += rest;
    }
    text
}
