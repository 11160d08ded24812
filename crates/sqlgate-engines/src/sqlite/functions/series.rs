//! `generate_series(start, stop, step)`: <https://sqlite.org/series.html>. rusqlite's own module follows an old
//! release, in which `generate_series(5, 1, -1)` is empty.

#![expect(unsafe_code, reason = "rusqlite's traits require that each struct starts with SQLite's own, as these do")]

use std::borrow::Cow;
use std::ffi::{CStr, c_int};

use rusqlite::types::{Value, ValueRef};
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp, IndexInfo, Module, VTab, VTabConfig, VTabConnection, VTabCursor,
};
use rusqlite::{Connection, Error, Result, ffi};

use super::maths::numeric;

/// Start, stop and step, which are the columns 1 to 3. A plan's number has a bit for each that it is given.
const DEFAULTS: [i64; 3] = [0, 0xffff_ffff, 1];

pub(super) fn register(db: &Connection) -> Result<()> {
    const MODULE: Module<Series> = Module::eponymous_only_module();
    db.create_module(c"generate_series", &MODULE, None)
}

#[derive(Default)]
#[repr(C)]
struct Series {
    base: ffi::sqlite3_vtab,
}

// SAFETY: the pointers in `base` belong to SQLite, and a connection stays on one thread.
unsafe impl Send for Series {}

unsafe impl VTab for Series {
    type Aux = ();
    type Cursor<'a> = Cursor;

    fn connect(
        db: &mut VTabConnection,
        _: Option<&()>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        db.config(VTabConfig::Innocuous)?;
        Ok((c"CREATE TABLE series(value, start HIDDEN, stop HIDDEN, step HIDDEN)".into(), Self::default()))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let mut plan = 0;
        let mut given = 0;
        for column in 1..=3 {
            let equal = IndexConstraintOp::SQLITE_INDEX_CONSTRAINT_EQ;
            let on_it = info.constraints().enumerate().filter(|(_, c)| c.column() == column && c.operator() == equal);
            match on_it.map(|(index, constraint)| (constraint.is_usable(), index)).max() {
                Some((true, index)) => {
                    plan |= 1 << column;
                    given += 1;
                    let mut usage = info.constraint_usage(index);
                    usage.set_argv_index(given);
                    usage.set_omit(true);
                }
                // The argument comes from a table that this join order has not read yet.
                Some((false, _)) => return Ok(false),
                None if column == 1 => return Err(Error::ModuleError("generate_series() needs a start".into())),
                None => {}
            }
        }
        info.set_idx_num(plan);
        info.set_estimated_cost(2.0);
        info.set_estimated_rows(1000);
        Ok(true)
    }

    fn open(&self) -> Result<Cursor> {
        Ok(Cursor::default())
    }
}

#[derive(Default)]
#[repr(C)]
struct Cursor {
    base: ffi::sqlite3_vtab_cursor,
    arguments: [i64; 3],
    value: Option<i64>,
}

unsafe impl VTabCursor for Cursor {
    fn filter(&mut self, plan: c_int, _: Option<&CStr>, given: &Filters<'_>) -> Result<()> {
        self.arguments = DEFAULTS;
        let supplied = (1..).zip(&mut self.arguments).filter(|(column, _)| plan & 1 << column != 0);
        supplied.zip(given.iter()).for_each(|((_, argument), value)| *argument = integer(value));
        if self.arguments[2] == 0 {
            self.arguments[2] = 1;
        }
        self.value = Some(self.arguments[0]).filter(|_| given.iter().all(|value| value != ValueRef::Null));
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.value = self.value.and_then(|value| value.checked_add(self.arguments[2]));
        Ok(())
    }

    fn eof(&self) -> bool {
        let [_, stop, step] = self.arguments;
        self.value.is_none_or(|value| if step > 0 { value > stop } else { value < stop })
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        let argument = usize::try_from(column - 1).ok().and_then(|index| self.arguments.get(index));
        context.set_result(argument.copied().or(self.value))
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.value.unwrap_or_default())
    }
}

fn integer(value: ValueRef<'_>) -> i64 {
    match numeric(value) {
        Value::Integer(value) => value,
        #[expect(clippy::cast_possible_truncation, reason = "SQLite truncates and saturates in the same way")]
        Value::Real(value) => value as i64,
        _ => 0,
    }
}
