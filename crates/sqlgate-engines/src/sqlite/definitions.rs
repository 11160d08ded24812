//! What SQLite keeps only as the text of a CREATE statement: a view's sources and a trigger's event.

use crate::definitions::{self, Syntax, Token};

/// In lower case. A string can stand for a name.
fn tokens(sql: &str) -> Vec<Token> {
    definitions::tokens(&sql.to_ascii_lowercase(), Syntax::Sqlite)
}

/// Every name that stands where a view's text can name a table, in lower case. Some may be no table's.
/// The authorizer cannot say: it misses a table that a join reads only through USING.
pub(super) fn view_sources(sql: &str) -> Vec<String> {
    let tokens = tokens(sql);
    let mut in_from = false;
    let mut outer = Vec::new();
    let mut names = Vec::new();
    for [earlier, before, token] in tokens.array_windows() {
        if before.is_any(&["from", "join", "in"])
            || (in_from && before.is_any(&[",", "("]))
            || (before.is_any(&["."]) && earlier.text == "main")
        {
            names.push(token.text.clone());
        }
        if token.is_any(&["("]) {
            outer.push(in_from);
            // Any other holds arguments, a condition or a list of columns.
            in_from &= before.is_any(&["from", "join", ",", "("]);
        } else if token.is_any(&[")"]) {
            in_from = outer.pop().unwrap_or_default();
        } else if token.is_any(&["from", "select", "where", "group", "order", "limit", "values"]) {
            in_from = token.text == "from";
        }
    }
    names
}

/// The module of a virtual table, in lower case.
pub(super) fn module(sql: &str) -> String {
    let name = tokens(sql).into_iter().skip_while(|token| !token.is_any(&["using"])).nth(1);
    name.map(|token| token.text).unwrap_or_default()
}

/// The names that may be a virtual table's sources: the `content` of a full-text index, or any argument of another module.
pub(super) fn module_sources(sql: &str) -> Vec<String> {
    let tokens: Vec<_> = tokens(sql).into_iter().skip_while(|token| !token.is_any(&["using"])).skip(1).collect();
    let lists_columns =
        tokens.first().is_some_and(|module| ["fts3", "fts4", "fts5", "rtree"].contains(&module.text.as_str()));
    let sources = tokens.array_windows().filter(|[before, _]| !lists_columns || before.is_any(&["="]));
    sources.map(|[_, token]| token.text.clone()).collect()
}

/// `insert`, `update` or `delete`. They are reserved, so the first one is the event.
pub(super) fn trigger_event(sql: &str) -> String {
    let event = tokens(sql).into_iter().find(|token| token.is_any(&["insert", "update", "delete"]));
    event.map(|token| token.text).unwrap_or_default()
}
