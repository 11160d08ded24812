//! Statements as the parser read them. No name has been resolved.

use super::expr::{self, DefinitionPlace, Ident, JoinKind, Path, Phase, SetOperator};
use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug)]
pub struct Raw;

impl Phase for Raw {
    type Name<'a> = Name<'a>;
    /// As written; a special form such as `TRIM` or `CURRENT_DATE` is one unquoted part.
    type Function<'a> = Path<'a>;
    type Query<'a> = &'a Query<'a>;
    type Type = ();
}

pub type Expr<'a> = expr::Node<'a, Raw>;

/// `t.c`. With `star` it is `t.*`, or `*` if the path is empty.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    pub path: Path<'a>,
    pub star: bool,
}

/// All that one text holds.
#[derive(Clone, Copy, Debug)]
pub struct Script<'a> {
    /// At least one.
    pub statements: &'a [Statement<'a>],
    /// Every name that stands where a table may, those of CTEs included.
    pub tables: &'a [Path<'a>],
}

#[derive(Clone, Copy, Debug)]
pub enum Statement<'a> {
    Query(&'a Query<'a>),
    Write(&'a Write<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub with: Option<With<'a>>,
    pub body: Body<'a>,
    pub order_by: &'a [expr::Order<'a, Raw>],
    /// Oracle's `ORDER SIBLINGS BY`.
    pub order_siblings: bool,
    /// TOP and FIRST stand here too when the body is a single SELECT.
    pub limit: Option<&'a expr::Limit<'a, Raw>>,
    /// T-SQL's `FOR XML PATH('')` or `FOR JSON AUTO, ROOT`: the clauses after `FOR`, which commas separate.
    pub serialize: &'a [expr::Clause<'a, Raw>],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct With<'a> {
    pub recursive: bool,
    pub ctes: &'a [Cte<'a>],
    /// T-SQL's `OPTION (MAXRECURSION n)`, which only a whole statement has. Zero is no limit.
    pub max_recursion: Option<u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cte<'a> {
    pub name: Ident<'a>,
    pub columns: &'a [Ident<'a>],
    pub materialized: Option<bool>,
    pub query: &'a Query<'a>,
    pub search: Option<&'a Search<'a>>,
    pub cycle: Option<&'a Cycle<'a>>,
}

/// `SEARCH DEPTH FIRST BY a, b SET c`.
#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    pub breadth_first: bool,
    pub by: &'a [Ident<'a>],
    pub set: Ident<'a>,
}

/// `CYCLE a, b SET c [TO x DEFAULT y] [USING d]`.
#[derive(Clone, Copy, Debug)]
pub struct Cycle<'a> {
    pub columns: &'a [Ident<'a>],
    pub set: Ident<'a>,
    pub marks: Option<(expr::Literal<'a>, expr::Literal<'a>)>,
    pub using: Option<Ident<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// Also `TABLE t`, as `SELECT * FROM t`.
    Select(&'a Select<'a>),
    Values(&'a [&'a [Expr<'a>]]),
    SetOperation(&'a SetOperation<'a>),
    /// A parenthesized query with a WITH, an ORDER BY or a limit of its own.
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
    /// TOP or FIRST on one branch of a set operation.
    pub top: Option<&'a expr::Limit<'a, Raw>>,
    pub distinct: expr::Distinct<'a, Raw>,
    pub items: &'a [Item<'a>],
    pub from: Option<&'a From<'a>>,
    pub filter: Option<Expr<'a>>,
    pub connect_by: Option<&'a expr::ConnectBy<'a, Raw>>,
    pub group_by: Option<expr::GroupBy<'a, Raw>>,
    pub having: Option<Expr<'a>>,
    pub windows: &'a [(Ident<'a>, expr::Window<'a, Raw>)],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Item<'a> {
    /// A star is a [`Name`].
    pub expr: Expr<'a>,
    pub alias: Option<Ident<'a>>,
    /// The expression with its outer parentheses, from which some engines take the column's name.
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct From<'a> {
    pub source: Source<'a>,
    pub alias: Option<Alias<'a>>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub struct Alias<'a> {
    pub name: Ident<'a>,
    pub columns: &'a [Ident<'a>],
}

#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Table {
        name: Path<'a>,
        only: bool,
        sample: Option<&'a expr::Sample<'a, Raw>>,
    },
    Derived {
        lateral: bool,
        query: &'a Query<'a>,
    },
    Function(&'a TableFunction<'a>),
    /// Commas are joins too, grouped by the dialect's precedence. An alias means `(a JOIN b) AS j`.
    Join(&'a Join<'a>),
    Pivot(&'a Pivot<'a>),
    Unpivot(&'a Unpivot<'a>),
}

#[derive(Clone, Copy, Debug)]
pub struct TableFunction<'a> {
    /// Each is a call; more than one means `ROWS FROM (f(), g())`.
    pub calls: &'a [Expr<'a>],
    pub ordinality: bool,
    pub definitions: Option<(DefinitionPlace, &'a [expr::ColumnDefinition<'a, Raw>])>,
}

#[derive(Clone, Copy, Debug)]
pub struct Join<'a> {
    pub kind: JoinKind,
    pub left: &'a From<'a>,
    pub right: &'a From<'a>,
    pub condition: JoinCondition<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum JoinCondition<'a> {
    None,
    On(Expr<'a>),
    /// With PostgreSQL's `USING (a) AS j`.
    Using(&'a [Ident<'a>], Option<Ident<'a>>),
    Natural,
}

/// `input PIVOT (sum(x) [AS a], ... FOR c IN (v [AS n], ...))`.
#[derive(Clone, Copy, Debug)]
pub struct Pivot<'a> {
    pub input: &'a From<'a>,
    pub aggregates: &'a [Item<'a>],
    pub columns: &'a [Ident<'a>],
    /// Literals or tuples of them; on SQL Server one-part names, which are both value and column name.
    pub values: &'a [Item<'a>],
}

/// `input UNPIVOT [INCLUDE NULLS] (value FOR name IN (column [AS literal], ...))`.
#[derive(Clone, Copy, Debug)]
pub struct Unpivot<'a> {
    pub input: &'a From<'a>,
    pub include_nulls: bool,
    pub value: Ident<'a>,
    pub name: Ident<'a>,
    pub columns: &'a [(Ident<'a>, Option<expr::Literal<'a>>)],
}

/// An UPDATE, a DELETE or an `INSERT ... VALUES`.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub with: Option<With<'a>>,
    /// The table after UPDATE, DELETE or INTO. It may only name a table of `from` by name or alias, as in
    /// `UPDATE t SET ... FROM orders t` and `DELETE t FROM orders t JOIN ...`. MySQL's `UPDATE a JOIN b` has a join here.
    pub target: &'a From<'a>,
    pub action: Action<'a>,
    /// `UPDATE ... FROM`, `DELETE ... USING`, `DELETE t FROM ...`.
    pub from: Option<&'a From<'a>>,
    pub filter: Option<Expr<'a>>,
    pub order_by: &'a [expr::Order<'a, Raw>],
    pub limit: Option<&'a expr::Limit<'a, Raw>>,
    /// RETURNING, or OUTPUT with its `inserted.` and `deleted.` qualifiers.
    pub returning: &'a [Item<'a>],
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    /// `DEFAULT VALUES` is one empty row; MySQL's `INSERT ... SET` is one row.
    Insert {
        columns: &'a [Ident<'a>],
        rows: &'a [&'a [Expr<'a>]],
    },
    Update(&'a [Assignment<'a>]),
    Delete,
}

/// `a = x`. There are several `columns` only in `(a, b) = (SELECT ...)`: the parser splits `(a, b) = (1, 2)`.
#[derive(Clone, Copy, Debug)]
pub struct Assignment<'a> {
    pub columns: &'a [Path<'a>],
    pub value: Expr<'a>,
}
