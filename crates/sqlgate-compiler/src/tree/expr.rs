//! Expressions and the clauses made only of expressions, before and after binding.

use std::fmt::Debug;

use crate::diagnostic::Span;
use crate::dialect::Operator;
use crate::types::Type;

/// What differs between a parsed and a bound expression.
pub trait Phase: Copy + Debug + 'static {
    type Name<'a>: Copy + Debug;
    type Function<'a>: Copy + Debug;
    type Query<'a>: Copy + Debug;
    type Type: Copy + Debug;
}

/// A name as written: quotes removed and escapes undone, letter case not yet folded.
#[derive(Clone, Copy, Debug)]
pub struct Ident<'a> {
    pub text: &'a str,
    pub quote: Quote,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quote {
    None,
    /// `"name"`, which SQLite may read as a string.
    Double,
    /// Backticks, brackets, or a string used as an alias.
    Other,
}

/// A dotted name of one or more parts. The missing schema of T-SQL's `db..t` is an empty part.
pub type Path<'a> = &'a [Ident<'a>];

pub type Node<'a, P> = &'a Expr<'a, P>;

#[derive(Clone, Copy, Debug)]
pub struct Expr<'a, P: Phase> {
    pub kind: Kind<'a, P>,
    pub span: Span,
    pub ty: P::Type,
}

/// Parentheses leave no node: the renderer adds those that the target needs.
#[derive(Clone, Copy, Debug)]
pub enum Kind<'a, P: Phase> {
    Literal(Literal<'a>),
    /// `DATE '2024-07-01'`, `INTERVAL '1' DAY`. An interval's qualifier is in the type's parts.
    Typed(&'a TypeName<'a>, &'a str),
    /// MySQL's `INTERVAL n DAY`, whose amount is an expression.
    Interval(Node<'a, P>, &'static str),
    Name(P::Name<'a>),
    /// `{{name}}` in a custom tool or a row filter.
    Parameter(&'a str),
    /// `DEFAULT` as an assigned value.
    Default,
    /// A sequence's next value, however the dialect spells it. Only an insert may have one.
    NextValue(Path<'a>),
    Prefix(&'static Operator, Node<'a, P>),
    /// `IS NULL`, `IS NOT TRUE`, Oracle's `(+)`.
    Postfix(&'static Operator, Node<'a, P>),
    /// Every infix form with two operands: `AND`, `NOT LIKE`, `IS DISTINCT FROM`, `AT TIME ZONE`, `->>`.
    Binary(&'static Operator, Node<'a, P>, Node<'a, P>),
    /// A pattern match that has an `ESCAPE`.
    Escaped {
        op: &'static Operator,
        subject: Node<'a, P>,
        pattern: Node<'a, P>,
        escape: Node<'a, P>,
    },
    /// `op` is `BETWEEN`, `NOT BETWEEN` or a symmetric form.
    Between {
        op: &'static Operator,
        subject: Node<'a, P>,
        low: Node<'a, P>,
        high: Node<'a, P>,
    },
    /// `op` is `IN` or `NOT IN`.
    InList(&'static Operator, Node<'a, P>, &'a [Node<'a, P>]),
    InQuery(&'static Operator, Node<'a, P>, P::Query<'a>),
    /// `left op ANY (set)` or `ALL`.
    Quantified {
        op: &'static Operator,
        all: bool,
        left: Node<'a, P>,
        set: Set<'a, P>,
    },
    Subquery(SubqueryUse, P::Query<'a>),
    /// `ARRAY[a, b]`; a nested `[a, b]` is the same node.
    Array(&'a [Node<'a, P>]),
    List(ListKind, &'a [Node<'a, P>]),
    Case(&'a Case<'a, P>),
    /// `CAST(x AS t)`, `x::t`, and with `or_null` `TRY_CAST`.
    Cast {
        operand: Node<'a, P>,
        to: &'a TypeName<'a>,
        or_null: bool,
    },
    Collate(Node<'a, P>, Path<'a>),
    Call(&'a Call<'a, P>),
    /// `a[1][2:3]` is one node, which differs from `(a[1])[2:3]`.
    Subscript(Node<'a, P>, &'a [Index<'a, P>]),
    /// `(row).field`.
    Field(Node<'a, P>, &'a Ident<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal<'a> {
    Null,
    Boolean(bool),
    /// The spelling is kept, since it decides the type: `1.0`, `1e0`, `0x1F`, `2.5f`, `$3`. The lexer vouches for it.
    Number(&'a str),
    /// The value, with escapes undone. It holds no NUL.
    String(&'a str),
    /// A string behind `N` or a character set's introducer such as `_utf8mb4`.
    Prefixed(&'static str, &'a str),
    /// The hex digits of `X'00ff'`.
    Hex(&'a str),
    /// The same behind an introducer, which makes them text.
    PrefixedHex(&'static str, &'a str),
    /// The digits of `B'0101'`.
    Bits(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubqueryUse {
    Scalar,
    Exists,
    /// Firebird's `SINGULAR (query)`.
    Singular,
    /// `ARRAY(query)`.
    Array,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    /// `(a, b)`, and `()` in GROUP BY.
    Tuple,
    /// `ROW(a, b)`.
    Row,
    Rollup,
    Cube,
    GroupingSets,
}

#[derive(Clone, Copy, Debug)]
pub enum Set<'a, P: Phase> {
    Query(P::Query<'a>),
    /// One array on PostgreSQL, a list of values on Oracle.
    Values(&'a [Node<'a, P>]),
}

#[derive(Clone, Copy, Debug)]
pub struct Case<'a, P: Phase> {
    pub subject: Option<Node<'a, P>>,
    pub branches: &'a [(Node<'a, P>, Node<'a, P>)],
    pub otherwise: Option<Node<'a, P>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Index<'a, P: Phase> {
    At(Node<'a, P>),
    Slice(Option<Node<'a, P>>, Option<Node<'a, P>>),
}

/// A type in a cast, a typed literal or a column definition: `head`, then `parts`, then `[]` for each dimension.
#[derive(Clone, Copy, Debug)]
pub struct TypeName<'a> {
    pub head: TypeHead<'a>,
    pub parts: &'a [TypePart<'a>],
    pub dimensions: u8,
    pub ty: Type,
    /// The name that the engine gives a result column cast to this type, where it does: `int4` for `integer`.
    pub label: &'a str,
    pub span: Span,
}

#[derive(Clone, Copy, Debug)]
pub enum TypeHead<'a> {
    /// A reviewed type, in the spelling to render.
    Builtin(&'static str),
    /// Any other name. The binder refuses it or replaces it by the catalog's exact name.
    Named(Path<'a>),
    /// A column's type as the catalog prints it. Only a write's preview has one, after every other pass.
    Catalog(&'a str),
}

/// `TIMESTAMP(3) WITH TIME ZONE` has `Sizes([3])` and `Words`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypePart<'a> {
    Words(&'static str),
    /// Numbers in parentheses, with any word after them: `(10, 2)`, `(10 CHAR)`, `(MAX)`.
    Sizes(&'a [i32], &'static str),
}

/// A function call, in ordinary or special syntax.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a, P: Phase> {
    pub function: P::Function<'a>,
    /// False for `CURRENT_DATE`, `SYSDATE`, `ROWNUM`.
    pub parentheses: bool,
    pub distinct: bool,
    pub args: &'a [Arg<'a, P>],
    /// What follows the arguments, before FILTER and OVER.
    pub clauses: &'a [Clause<'a, P>],
    pub filter: Option<Node<'a, P>>,
    pub over: Option<Over<'a, P>>,
}

/// One piece of an argument list. `EXTRACT(YEAR FROM d)` is `Words("YEAR")`, `Words("FROM")`, `Value(d)`;
/// `f(a, b)` is `Value(a)`, `Comma`, `Value(b)`. Words are in upper case.
#[derive(Clone, Copy, Debug)]
pub enum Arg<'a, P: Phase> {
    Value(Node<'a, P>),
    Comma,
    Words(&'static str),
    Type(&'a TypeName<'a>),
    /// `name =>`, before a value.
    Named(&'a Ident<'a>),
    /// A name that refers to nothing, such as that of an XML element.
    Label(&'a Ident<'a>),
    OrderBy(&'a [Order<'a, P>]),
    /// The star of `count(*)`.
    Star,
}

/// `WITHIN GROUP (ORDER BY x)`, `KEEP (DENSE_RANK FIRST ORDER BY x)`, `AGAINST (x)`; `IGNORE NULLS` has no `args`.
#[derive(Clone, Copy, Debug)]
pub struct Clause<'a, P: Phase> {
    pub words: &'static str,
    pub args: &'a [Arg<'a, P>],
}

impl<'a, P: Phase> Call<'a, P> {
    /// The arguments that are expressions, in order.
    pub fn values(&self) -> impl Iterator<Item = Node<'a, P>> + use<'a, P> {
        self.args.iter().filter_map(|arg| if let Arg::Value(value) = arg { Some(*value) } else { None })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Over<'a, P: Phase> {
    Named(&'a Ident<'a>),
    Window(&'a Window<'a, P>),
}

#[derive(Clone, Copy, Debug)]
pub struct Window<'a, P: Phase> {
    /// The named window that this one extends.
    pub base: Option<&'a Ident<'a>>,
    pub partition_by: &'a [Node<'a, P>],
    pub order_by: &'a [Order<'a, P>],
    pub frame: Option<Frame<'a, P>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Frame<'a, P: Phase> {
    pub unit: FrameUnit,
    pub start: FrameBound<'a, P>,
    pub end: Option<FrameBound<'a, P>>,
    /// What follows `EXCLUDE`.
    pub exclude: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnit {
    Rows,
    Range,
    Groups,
}

/// An offset of `None` is `UNBOUNDED`.
#[derive(Clone, Copy, Debug)]
pub enum FrameBound<'a, P: Phase> {
    Preceding(Option<Node<'a, P>>),
    CurrentRow,
    Following(Option<Node<'a, P>>),
}

#[derive(Clone, Copy, Debug)]
pub struct Order<'a, P: Phase> {
    pub key: Node<'a, P>,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

/// Paging in any spelling: LIMIT, FETCH, TOP, FIRST and SKIP, ROWS.
#[derive(Clone, Copy, Debug)]
pub struct Limit<'a, P: Phase> {
    pub count: Option<Node<'a, P>>,
    pub offset: Option<Node<'a, P>>,
    pub percent: bool,
    pub with_ties: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Distinct<'a, P: Phase> {
    No,
    Rows,
    On(&'a [Node<'a, P>]),
}

#[derive(Clone, Copy, Debug)]
pub struct GroupBy<'a, P: Phase> {
    /// `GROUP BY DISTINCT`.
    pub distinct: bool,
    pub keys: &'a [Node<'a, P>],
    /// `WITH ROLLUP` or `WITH CUBE`.
    pub suffix: Option<&'static str>,
}

/// Oracle's hierarchical query.
#[derive(Clone, Copy, Debug)]
pub struct ConnectBy<'a, P: Phase> {
    pub start_with: Option<Node<'a, P>>,
    pub no_cycle: bool,
    pub condition: Node<'a, P>,
}

/// A column that a table function is told to return.
#[derive(Clone, Copy, Debug)]
pub struct ColumnDefinition<'a, P: Phase> {
    pub name: Ident<'a>,
    /// All that follows the name: a type, `PATH '$.a'`, `FOR ORDINALITY`.
    pub args: &'a [Arg<'a, P>],
    /// The columns of `NESTED PATH '$.a' COLUMNS (...)`, which is no column itself. Its path is in `args`.
    pub nested: &'a [ColumnDefinition<'a, P>],
}

/// Where a table function's column definitions stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefinitionPlace {
    /// `json_to_record(j) AS t(a int)`.
    Alias,
    /// `OPENJSON(j) WITH (a int)`.
    With,
    /// `JSON_TABLE(j, '$' COLUMNS (a int PATH '$.a'))`.
    Columns,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample<'a, P: Phase> {
    /// The keywords before the parenthesis: `TABLESAMPLE SYSTEM`, `SAMPLE BLOCK`.
    pub method: Clause<'a, P>,
    /// `REPEATABLE (n)` or `SEED (n)`.
    pub seed: Option<Clause<'a, P>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SetOperator {
    Union,
    Intersect,
    /// Also Oracle's `MINUS`.
    Except,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Comma,
    Cross,
    Inner,
    Left,
    Right,
    Full,
    CrossApply,
    OuterApply,
}

impl JoinKind {
    /// Whether the right side sees the left without saying LATERAL.
    pub fn is_apply(self) -> bool {
        matches!(self, JoinKind::CrossApply | JoinKind::OuterApply)
    }
}
