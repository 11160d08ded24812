//! Functions that SQLite's own shell has and the bundled library lacks. Build flags could add some of them, but
//! `cargo install` sets none. Also bounded forms of those that could run for hours.

mod maths;
mod percentile;
mod quadratic;
mod regexp;
mod series;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result, ffi};

use super::stop;

/// Usable in indexes, generated columns and views.
const PURE: FunctionFlags =
    FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC).union(FunctionFlags::SQLITE_INNOCUOUS);

pub(super) fn register(db: &Connection) -> Result<()> {
    maths::register(db)?;
    percentile::register(db)?;
    quadratic::register(db)?;
    series::register(db)?;
    // Translation needs these, since `upper` and `lower` change only ASCII letters.
    db.create_scalar_function("unicode_upper", 1, PURE, |context| Ok(recased(context, char::to_uppercase)))?;
    db.create_scalar_function("unicode_lower", 1, PURE, |context| Ok(recased(context, char::to_lowercase)))?;
    db.create_scalar_function("regexp", 2, PURE, |context| regexp::regexp(context))
}

/// Changes each character to one other, as the other engines do: `ß` has no capital.
fn recased<I: ExactSizeIterator<Item = char>>(context: &Context<'_>, change: fn(char) -> I) -> Option<String> {
    let one =
        |letter| Some(change(letter)).filter(|changed| changed.len() == 1).and_then(Iterator::last).unwrap_or(letter);
    text_of(context.get_raw(0)).map(|text| String::from_utf8_lossy(&text).chars().map(one).collect())
}

/// Refuses a call if its command is being stopped, or if the lengths `first` and `second` of its arguments multiply to
/// more than 2 to the `power`.
fn check_cost(name: &str, first: usize, second: usize, power: u32) -> Result<()> {
    if stop::is_requested() {
        return Err(Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_INTERRUPT), None));
    }
    if (first as u64).saturating_mul(second as u64) <= 1 << power {
        return Ok(());
    }
    let problem = format!("{name} could take too long on arguments this large. Shorten one of them");
    Err(Error::UserFunctionError(problem.into()))
}

fn text_of(value: ValueRef<'_>) -> Option<std::borrow::Cow<'_, [u8]>> {
    Some(match value {
        ValueRef::Null => return None,
        ValueRef::Integer(value) => value.to_string().into_bytes().into(),
        ValueRef::Real(value) => zmij::Buffer::new().format(value).as_bytes().to_vec().into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.into(),
    })
}
