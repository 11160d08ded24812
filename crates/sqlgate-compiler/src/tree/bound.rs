//! Statements with every name resolved. Stars, NATURAL and USING are gone wherever the columns are known, and
//! every relation has a name that no other in the statement has, so the engine is left nothing to resolve.

use super::expr::{self, DefinitionPlace, Ident, JoinKind, Literal, Phase, SetOperator};
use crate::diagnostic::Span;
use crate::dialect::Function;
use crate::dialect::meaning::Meaning;
use crate::schema::{Column, Table};
use crate::types::Type;

#[derive(Clone, Copy, Debug)]
pub struct Bound;

impl Phase for Bound {
    type Name<'a> = Reference<'a>;
    type Function<'a> = Callee<'a>;
    type Query<'a> = &'a Query<'a>;
    type Type = Type;
}

pub type Expr<'a> = expr::Node<'a, Bound>;

/// Something in FROM that has columns.
#[derive(Debug)]
pub struct Relation<'a> {
    /// Unique in the statement.
    pub id: u32,
    /// The name to render, unique in the statement.
    pub alias: &'a str,
    /// Only what the key may see.
    pub columns: &'a [Field<'a>],
    /// There may be more columns than are known. Only a compilation without a snapshot has open tables.
    pub open: bool,
    pub table: Option<&'a Table>,
}

/// A column of a relation or of a query's result.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// The name that the statement knows it by; empty if it has none.
    pub name: &'a str,
    /// The name to render, unique in its relation.
    pub rendered: &'a str,
    pub ty: Type,
    /// Set for a column of a table.
    pub column: Option<&'a Column>,
}

impl Field<'_> {
    /// Whether `*` leaves it out.
    pub fn is_implicit(&self) -> bool {
        self.column.is_some_and(|column| column.implicit)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Reference<'a> {
    Column(&'a Relation<'a>, &'a Field<'a>),
    /// A whole row as one value: `to_jsonb(t)`.
    Row(&'a Relation<'a>),
    /// A result column of the enclosing query by its number from 0, as a whole key of ORDER BY or GROUP BY.
    Position(usize),
    /// A result column of the enclosing query by its rendered name, where the engine wants that inside an expression.
    Output(&'a str),
    /// A column that an open relation may have.
    Open(Option<&'a Relation<'a>>, &'a Ident<'a>),
    /// A star over open relations.
    Star(Option<&'a Relation<'a>>),
}

#[derive(Clone, Copy, Debug)]
pub enum Callee<'a> {
    Builtin(&'static Function),
    /// The target's SQL for one meaning, with the call's values in its holes. Only translation makes these.
    Template(Meaning, &'static str),
    /// One of the key's `allow_functions`.
    Granted {
        schema: Option<&'a str>,
        name: &'a str,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub with: Option<With<'a>>,
    pub body: Body<'a>,
    pub order_by: &'a [expr::Order<'a, Bound>],
    pub order_siblings: bool,
    pub limit: Option<&'a expr::Limit<'a, Bound>>,
    pub serialize: &'a [expr::Clause<'a, Bound>],
    /// The result's columns, as far as they are known.
    pub columns: &'a [Field<'a>],
    pub open: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct With<'a> {
    /// Whether a CTE reads itself.
    pub recursive: bool,
    /// Each stands after those that it reads.
    pub ctes: &'a [Cte<'a>],
    /// T-SQL's `OPTION (MAXRECURSION n)`, which only a whole statement has. Zero is no limit.
    pub max_recursion: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cte<'a> {
    /// Unique among the statement's CTEs and tables.
    pub name: &'a str,
    /// The column list to render; empty if the query's own names serve.
    pub columns: &'a [&'a str],
    pub materialized: Option<bool>,
    pub query: &'a Query<'a>,
    /// These two hold rendered names.
    pub search: Option<&'a super::raw::Search<'a>>,
    pub cycle: Option<&'a super::raw::Cycle<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    Select(&'a Select<'a>),
    Values(&'a [&'a [Expr<'a>]]),
    SetOperation(&'a SetOperation<'a>),
    Nested(&'a Query<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct SetOperation<'a> {
    pub operator: SetOperator,
    pub all: bool,
    pub left: Body<'a>,
    pub right: Body<'a>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Select<'a> {
    pub top: Option<&'a expr::Limit<'a, Bound>>,
    pub distinct: expr::Distinct<'a, Bound>,
    pub items: &'a [Item<'a>],
    /// `None` is rendered as the target's one-row table, if it needs one.
    pub from: Option<&'a From<'a>>,
    pub filter: Option<Expr<'a>>,
    pub connect_by: Option<&'a expr::ConnectBy<'a, Bound>>,
    pub group_by: Option<expr::GroupBy<'a, Bound>>,
    pub having: Option<Expr<'a>>,
    pub windows: &'a [(Ident<'a>, expr::Window<'a, Bound>)],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    pub expr: Expr<'a>,
    /// The name that the column must have, if any. The renderer leaves out one that the expression gives anyway.
    pub alias: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub enum From<'a> {
    Table(&'a TableScan<'a>),
    /// A read of the CTE of this name.
    Cte(&'a str, &'a Relation<'a>),
    /// `DUAL` or `RDB$DATABASE`: one row, and no column.
    OneRow(&'a Relation<'a>),
    Derived(&'a Derived<'a>),
    Function(&'a TableFunction<'a>),
    Join(&'a Join<'a>),
    Pivot(&'a Pivot<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct TableScan<'a> {
    /// Empty if there is none to render.
    pub schema: &'a str,
    pub name: &'a str,
    pub relation: &'a Relation<'a>,
    /// Without a snapshot: the alias's column list.
    pub renamed: &'a [&'a str],
    pub only: bool,
    pub sample: Option<&'a expr::Sample<'a, Bound>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Derived<'a> {
    pub lateral: bool,
    pub query: &'a Query<'a>,
    pub relation: &'a Relation<'a>,
    /// The column list to render; empty if the query's own names serve.
    pub columns: &'a [&'a str],
}

#[derive(Clone, Copy, Debug)]
pub struct TableFunction<'a> {
    pub calls: &'a [Expr<'a>],
    pub ordinality: bool,
    pub definitions: Option<(DefinitionPlace, &'a [expr::ColumnDefinition<'a, Bound>])>,
    pub relation: &'a Relation<'a>,
    /// The column list to render; empty if the function's own names serve.
    pub columns: &'a [&'a str],
}

#[derive(Clone, Copy, Debug)]
pub struct Join<'a> {
    pub kind: JoinKind,
    pub left: &'a From<'a>,
    pub right: &'a From<'a>,
    pub condition: JoinCondition<'a>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum JoinCondition<'a> {
    None,
    On(Expr<'a>),
    /// These two remain only between open relations.
    Using(&'a [Ident<'a>]),
    Natural,
}

/// PIVOT or UNPIVOT over `input`, which holds only columns that the key sees, since the engine groups by all of them.
#[derive(Clone, Copy, Debug)]
pub struct Pivot<'a> {
    pub input: &'a From<'a>,
    pub turn: Turn<'a>,
    pub relation: &'a Relation<'a>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Turn<'a> {
    ToColumns { aggregates: &'a [Item<'a>], columns: &'a [&'a str], values: &'a [Item<'a>] },
    ToRows { include_nulls: bool, value: &'a str, name: &'a str, columns: &'a [(&'a str, Option<Literal<'a>>)] },
}

/// An UPDATE, a DELETE or an `INSERT ... VALUES`.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub with: Option<With<'a>>,
    /// What is written. Unless this is an insert, it stands in `from`.
    pub target: &'a Relation<'a>,
    /// The columns that are given values, each with where it is named.
    pub columns: &'a [(&'a Field<'a>, Span)],
    /// One value for each of `columns`. Only an insert has more than one row.
    pub rows: &'a [&'a [Expr<'a>]],
    pub from: Option<&'a From<'a>>,
    pub filter: Option<Expr<'a>>,
    pub order_by: &'a [expr::Order<'a, Bound>],
    pub limit: Option<&'a expr::Limit<'a, Bound>>,
    /// A SELECT over the written table alone.
    pub returning: Option<&'a Query<'a>>,
}
