//! How a dialect resolves names and what it calls result columns. The binder reads the source's table.

use crate::schema::Server;

/// One dialect's rules for what a name refers to.
pub struct Scoping {
    /// What happens to the letters of an unquoted name.
    pub fold: Fold,
    /// Longer names are cut to this many bytes before they are compared.
    pub truncate_at: Option<usize>,
    /// Whether letter case tells apart the names of tables, and their aliases.
    pub exact_tables: fn(&Server) -> bool,
    /// Whether letter case tells apart the names of CTEs.
    pub exact_ctes: fn(&Server) -> bool,
    /// Whether letter case tells apart the names of columns.
    pub exact_columns: fn(&Server) -> bool,
    /// Recognizes a system catalog by its lower-case schema and name, for a compilation without a snapshot.
    pub is_catalog: fn(Option<&str>, &str) -> bool,
    /// `DUAL` or `RDB$DATABASE`.
    pub one_row_table: Option<&'static str>,
    /// The schema that may stand before a built-in function or the one-row table.
    pub builtin_schema: Option<&'static str>,
    /// The default schema of most databases.
    pub usual_schema: Option<&'static str>,
    /// Names for a table's row id, which any real column of that name hides.
    pub row_id_names: &'static [&'static str],

    /// Which CTEs a CTE's body sees in a plain WITH.
    pub ctes_seen: CtesSeen,
    /// Which it sees in a WITH RECURSIVE.
    pub ctes_seen_if_recursive: CtesSeen,
    /// ON may name any table of its FROM clause, not only those that it joins. True on SQLite.
    pub on_sees_all: bool,
    /// `t.c` goes on to an outer `t` when the inner one has no `c`. True on MySQL and SQLite.
    pub qualifier_falls_through: bool,
    /// Where a name would be ambiguous among result columns or for USING, the first is meant. True on SQLite.
    pub first_duplicate_wins: bool,
    /// `ORDER BY n COLLATE c` names a result column as `ORDER BY n` does. True on SQLite and Firebird.
    pub order_sees_through_collate: bool,
    /// Where `*` puts merged columns.
    pub using_order: UsingOrder,
    /// A table's name is a value: its whole row. True on PostgreSQL.
    pub whole_rows: bool,
    /// An unknown `"name"` that is compared with a column is a string. True on SQLite.
    pub double_quoted_strings: bool,
    /// Table functions may stand in a select list, and scalar functions in FROM. True on PostgreSQL.
    pub functions_anywhere: bool,
    /// The table function that, given several arguments, runs on each side by side.
    pub zip_function: Option<&'static str>,
    /// PIVOT's values are written as the names of the new columns. True on SQL Server.
    pub pivot_values_are_names: bool,

    /// Where the select list's aliases can be named. A whole key of ORDER BY always can, and prefers the alias.
    pub aliases_in_where: Aliases,
    /// The same for a whole key of GROUP BY.
    pub aliases_as_group_key: Aliases,
    /// The same inside an expression of GROUP BY.
    pub aliases_in_group_by: Aliases,
    /// The same in HAVING.
    pub aliases_in_having: Aliases,
    /// The same inside an expression of ORDER BY.
    pub aliases_in_order_by: Aliases,
    /// An alias inside an expression reads the result column, so its own expression cannot stand in for it. True on
    /// MySQL.
    pub aliases_by_name: bool,
    /// `GROUP BY 1` means the first result column. False on SQL Server and Oracle.
    pub group_by_position: bool,

    /// What a result column without an alias is called.
    pub labels: Labels,
    /// The prefix and the first number of the names of VALUES' columns.
    pub values_columns: (&'static str, usize),
}

/// What happens to the letters of an unquoted name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    /// They become lower case, as on PostgreSQL.
    Lower,
    /// They become upper case, as on Oracle and Firebird.
    Upper,
    /// They stay as written.
    None,
}

/// Which CTEs of its own WITH a CTE's body may read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CtesSeen {
    /// Those that stand before it.
    Earlier,
    /// Those before it, and itself.
    EarlierAndItself,
    /// Every one, later ones too.
    All,
}

/// Where `*` puts the columns that USING or NATURAL merges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UsingOrder {
    /// First, as the list names them. As on PostgreSQL, SQL Server and Oracle.
    ListFirst,
    /// First, as the preserved table has them; the rest of that table comes next, even in a right join. As on MySQL.
    PreservedFirst,
    /// Where the left table has them. As on SQLite and Firebird.
    InPlace,
}

/// Whether a clause sees the select list's aliases, and which wins if a column has the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aliases {
    /// It sees only columns.
    Never,
    /// An alias is meant only if no column has the name.
    AfterColumns,
    /// An alias hides a column of its name.
    BeforeColumns,
    /// Outside aggregates: after the columns that GROUP BY names, and before the others.
    AfterGroupKeys,
}

/// What a result column without an alias is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Labels {
    /// After its function, its type or its keyword, else `?column?`. As on PostgreSQL.
    AfterConstruct,
    /// Its text. A column keeps its declared name, and a subquery's repeated names get `:1`, `:2`. As on SQLite.
    TextOrDeclared,
    /// Its text. A column is spelled as written, and a string is its value. As on MySQL.
    TextAsWritten,
    /// Its text in upper case, without spaces. As on Oracle.
    UpperText,
    /// Nothing that can be named in SQL; the engine's own label is kept. As on Firebird and SQL Server.
    Unnamed,
}
