//! The rows of a dialect's table of reviewed functions. A function that is not in the table is refused.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::Since;
use crate::types::Family;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// In lower case.
    pub name: &'static str,
    pub kind: FunctionKind,
    pub volatility: Volatility,
    pub returns: Returns,
    /// Part of the grammar, like `COALESCE` or `CURRENT_DATE`: no object can shadow it and no schema can qualify it.
    pub keyword: bool,
    /// Of a table function: the columns that it names itself. Without any it gives one, named after its alias.
    pub columns: &'static [(&'static str, Family)],
    pub since: Since,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    /// With OVER, also a window function.
    Aggregate,
    Window,
    /// Gives rows.
    Table,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    /// The arguments and the session's settings decide the result.
    Stable,
    /// Reads the date or the time.
    Clock,
    /// May differ on each call.
    Volatile,
}

/// The family of a function's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Fixed(Family),
    /// That of the argument at this place.
    Argument(u8),
    /// The common family of all arguments.
    Common,
}

/// A dialect's functions, indexed on first use.
pub struct Functions {
    rows: fn() -> Vec<Function>,
    index: OnceLock<HashMap<&'static str, Function>>,
}

impl Functions {
    pub const fn new(rows: fn() -> Vec<Function>) -> Self {
        Self { rows, index: OnceLock::new() }
    }

    /// The function of this lower-case name.
    pub fn get(&self, name: &str) -> Option<&Function> {
        self.index().get(name)
    }

    /// Every function, in no order.
    pub fn all(&self) -> impl Iterator<Item = &Function> {
        self.index().values()
    }

    fn index(&self) -> &HashMap<&'static str, Function> {
        self.index.get_or_init(|| (self.rows)().into_iter().map(|function| (function.name, function)).collect())
    }
}
