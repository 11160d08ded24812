//! Functions that SQLite's own shell has and the bundled library lacks. Build flags could add some of them, but
//! `cargo install` sets none.

mod maths;
mod percentile;
mod series;

use regex::bytes::Regex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

/// Usable in indexes, generated columns and views.
const PURE: FunctionFlags =
    FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC).union(FunctionFlags::SQLITE_INNOCUOUS);

pub(super) fn register(db: &Connection) -> Result<()> {
    maths::register(db)?;
    percentile::register(db)?;
    series::register(db)?;
    // Translation needs these, since `upper` and `lower` change only ASCII letters.
    db.create_scalar_function("unicode_upper", 1, PURE, |context| Ok(recased(context, char::to_uppercase)))?;
    db.create_scalar_function("unicode_lower", 1, PURE, |context| Ok(recased(context, char::to_lowercase)))?;
    db.create_scalar_function("regexp", 2, PURE, |context| regexp(context))
}

/// Changes each character to one other, as the other engines do: `ß` has no capital.
fn recased<I: ExactSizeIterator<Item = char>>(context: &Context<'_>, change: fn(char) -> I) -> Option<String> {
    let one =
        |letter| Some(change(letter)).filter(|changed| changed.len() == 1).and_then(Iterator::last).unwrap_or(letter);
    text_of(context.get_raw(0)).map(|text| String::from_utf8_lossy(&text).chars().map(one).collect())
}

/// `text REGEXP pattern` calls `regexp(pattern, text)`. Matching takes linear time, whatever the pattern.
fn regexp(context: &Context<'_>) -> Result<Option<bool>> {
    let (Some(pattern), Some(text)) = (text_of(context.get_raw(0)), text_of(context.get_raw(1))) else {
        return Ok(None);
    };
    let pattern = context.get_or_create_aux(0, |_| Regex::new(&String::from_utf8_lossy(&pattern)))?;
    Ok(Some(pattern.is_match(&text)))
}

fn text_of(value: ValueRef<'_>) -> Option<std::borrow::Cow<'_, [u8]>> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(value) => value.to_string().into_bytes().into(),
        ValueRef::Real(value) => zmij::Buffer::new().format(value).as_bytes().to_vec().into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
    })
}
