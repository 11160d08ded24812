//! Bounded forms of SQLite's built-in functions whose time is the product of two arguments' lengths.
//!
//! Nothing can interrupt one call. So each is replaced by a function that checks that product first, and then calls the
//! original on a second, in-memory connection, where it has not been replaced.

use std::cell::OnceCell;

use rusqlite::functions::{Context, FunctionFlags, SubType};
use rusqlite::limits::Limit;
use rusqlite::types::{Assign, ToSql, Value, ValueRef};
use rusqlite::{Connection, Result};

use super::{PURE, check_cost};
use crate::sqlite::read::MAX_VALUE_BYTES;

/// Asking the original takes longer than most calls themselves, so text up to this length is handled here.
const SHORT_BYTES: usize = 4096;

/// The subtype by which SQLite tells JSON from a string that looks like it.
const JSON: SubType = Some(b'J' as u32);

#[derive(Clone, Copy)]
struct Function {
    name: &'static str,
    arity: u8,
    /// The base-2 logarithm of the largest product, chosen so that the worst call takes a few seconds.
    product: u32,
    /// Computes the result for short text without NUL. `None` leaves that to the original.
    short: fn([&str; 3]) -> Option<Value>,
    subtype: SubType,
}

const fn function(name: &'static str, arity: u8, product: u32, short: fn([&str; 3]) -> Option<Value>) -> Function {
    Function { name, arity, product, short, subtype: None }
}

const FUNCTIONS: [Function; 8] = [
    function("instr", 2, 36, |[text, part, _]| {
        Some(Value::Integer(text.find(part).map_or(0, |at| text[..at].chars().count() + 1).try_into().ok()?))
    }),
    function("replace", 3, 36, |[text, old, new]| {
        (!old.is_empty() && new.len() <= 64).then(|| text.replace(old, new).into())
    }),
    function("trim", 2, 30, |[text, set, _]| Some(text.trim_matches(|c| set.contains(c)).to_owned().into())),
    function("ltrim", 2, 30, |[text, set, _]| Some(text.trim_start_matches(|c| set.contains(c)).to_owned().into())),
    function("rtrim", 2, 30, |[text, set, _]| Some(text.trim_end_matches(|c| set.contains(c)).to_owned().into())),
    function("unhex", 2, 31, |_| None),
    Function { subtype: JSON, ..function("json_patch", 2, 34, |_| None) },
    function("jsonb_patch", 2, 34, |_| None),
];

thread_local! {
    static ORIGINALS: OnceCell<Connection> = const { OnceCell::new() };
}

pub(super) fn register(db: &Connection) -> Result<()> {
    // It decides what text a blob stands for.
    let encoding: String = db.pragma_query_value(None, "encoding", |row| row.get(0))?;
    FUNCTIONS.into_iter().try_for_each(|function| {
        let flags = if function.subtype.is_some() { PURE | FunctionFlags::SQLITE_RESULT_SUBTYPE } else { PURE };
        let sql = format!("SELECT {}({})", function.name, vec!["?"; function.arity.into()].join(", "));
        let encoding = encoding.clone();
        db.create_scalar_function(function.name, function.arity.into(), flags, move |context| {
            let answer = match short_texts(context).and_then(function.short) {
                Some(value) => Answer::Value(value),
                None => {
                    let length = |index| context.get_raw(index).as_bytes().map_or(1, <[u8]>::len);
                    check_cost(function.name, length(0), length(1), function.product)?;
                    original(&sql, &encoding, context)?
                }
            };
            Ok((answer, function.subtype))
        })
    })
}

fn short_texts<'c>(context: &'c Context<'_>) -> Option<[&'c str; 3]> {
    let mut texts = [""; 3];
    for (index, text) in texts.iter_mut().enumerate().take(context.len()) {
        let ValueRef::Text(bytes) = context.get_raw(index) else { return None };
        *text = Some(bytes).filter(|it| it.len() <= SHORT_BYTES && !it.contains(&0)).map(str::from_utf8)?.ok()?;
    }
    Some(texts)
}

fn original(sql: &str, encoding: &str, context: &Context<'_>) -> Result<Answer> {
    ORIGINALS.with(|originals| {
        let db = match originals.get() {
            Some(db) => db,
            None => {
                let db = Connection::open_in_memory()?;
                db.pragma_update(None, "encoding", encoding)?;
                originals.get_or_init(|| db)
            }
        };
        let arguments = || (0..context.len()).map(|index| context.get_raw(index));
        let given: usize = arguments().map(|value| value.as_bytes().map_or(0, <[u8]>::len)).sum();
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, i32::try_from(given + MAX_VALUE_BYTES).unwrap_or(i32::MAX))?;
        db.prepare_cached(sql)?.query_row(rusqlite::params_from_iter(arguments()), |row| {
            Ok(match row.get_ref(0)? {
                ValueRef::Text(bytes) => Answer::Text(bytes.to_vec()),
                _ => Answer::Value(row.get(0)?),
            })
        })
    })
}

enum Answer {
    Value(Value),
    /// SQLite's text need not be UTF-8.
    Text(Vec<u8>),
}

impl ToSql for Answer {
    fn to_sql(&self, assign: Assign) -> Result<()> {
        match self {
            Answer::Value(value) => value.to_sql(assign),
            Answer::Text(bytes) => ValueRef::Text(bytes).to_sql(assign),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_answer_is_the_originals() {
        let values = format!(
            "VALUES (NULL), (''), ('a'), ('aéa b'), ('é a'), (121), (1), (1.5), (1e100), (x''), (x'61'), (x'c3a961'),
             ('a' || char(0) || 'b'), (CAST(x'61e9' AS TEXT)), ('6 1'), ('{{\"a\":1}}'), (jsonb('{{\"a\":null}}')),
             ('{}')",
            "aé".repeat(1400)
        );
        for encoding in ["UTF-8", "UTF-16le"] {
            let values = if encoding == "UTF-8" { values.clone() } else { values.replace("61e9", "6100") };
            let compare = move || {
                let [plain, ours] = [(); 2].map(|()| Connection::open_in_memory().unwrap());
                for db in [&plain, &ours] {
                    db.execute_batch(&format!(
                        "PRAGMA encoding = '{encoding}'; CREATE TABLE v (x); INSERT INTO v {values}"
                    ))
                    .unwrap();
                }
                register(&ours).unwrap();
                for Function { name, arity, .. } in FUNCTIONS {
                    let call = format!("{name}(a.x, b.x{})", if arity == 3 { ", c.x" } else { "" });
                    let sql = format!(
                        "SELECT group_concat(typeof({call}) || hex({call}) || iif(typeof({call}) = 'text',
                         hex(json_array({call})), '')) FROM v a, v b, v c
                         WHERE a.rowid = ? AND b.rowid = ? AND c.rowid IN (1, 2, 5, 8, 11)"
                    );
                    for pair in (1..=18).flat_map(|a| (1..=18).map(move |b| (a, b))) {
                        let answer = |db: &Connection| {
                            let answer =
                                db.prepare_cached(&sql).unwrap().query_row(pair, |row| row.get::<_, String>(0));
                            answer.map_err(|error| error.to_string())
                        };
                        assert_eq!(answer(&ours), answer(&plain), "{name}{pair:?} in {encoding}");
                    }
                }
            };
            std::thread::spawn(compare).join().unwrap();
        }
    }
}
