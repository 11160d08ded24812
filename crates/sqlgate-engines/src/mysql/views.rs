//! Finds the tables in a view's definition, as the server prints it: every table as `` `schema`.`name` ``.

use std::collections::BTreeSet;

use sqlgate_compiler::dialect::MYSQL;
use sqlgate_compiler::schema::TableName;

#[derive(PartialEq)]
enum Token {
    Name(String),
    Word(String),
    Symbol(char),
    Literal,
}

/// The keywords and types that the server prints before a parenthesis.
const KEYWORDS: &str = "against all and any as between binary by case cast char columns datetime decimal distinct div \
    double else escape except exists float from having in index int integer intersect interval is join key lateral \
    leading both trailing like limit mod nchar not of on or over partition regexp rlike rollup row select some \
    straight_join then time timestamp to union using values varbinary varchar when where xor bigint mediumint smallint \
    tinyint bit enum set for group";

const FUNCTIONS_WITH_FROM: [&str; 5] = ["extract", "substr", "substring", "trim", "trim_oracle"];

/// Built-ins that read no table, though agents may not call them. MySQL prints the last two for `WITH ROLLUP`.
const HARMLESS_FUNCTIONS: &str = "connection_id current_role current_user database schema session_user system_user \
    user uuid_short version rollup_group_item rollup_sum_switcher";

/// The tables that `definition` reads, and the first function in it that may read any.
pub(super) fn sources(definition: &str) -> (BTreeSet<TableName>, Option<String>) {
    use Token::{Name, Symbol, Word};
    let tokens = tokens(definition);
    let call = (0..tokens.len()).find_map(|at| opaque_call(&tokens[..at], &tokens[at..]));
    let mut found = BTreeSet::new();
    let in_function = in_function_with_from(&tokens);
    for (index, window) in tokens.windows(3).enumerate() {
        let [Name(schema) | Word(schema), Symbol('.'), Name(name) | Word(name)] = window else { continue };
        // The server prints commas between tables as joins. A third part makes it a column.
        let before = tokens[..index].iter().rfind(|token| **token != Symbol('('));
        if matches!(before, Some(Word(word)) if word == "from" || word.ends_with("join"))
            && tokens.get(index + 3) != Some(&Symbol('.'))
            && !in_function[index]
        {
            found.insert(TableName::new(schema, name));
        }
    }
    (found, call.map(|name| format!("the function {name}")))
}

/// For each token, whether it is in the arguments of a function whose syntax has FROM, and not in a subquery there.
fn in_function_with_from(tokens: &[Token]) -> Vec<bool> {
    let is_word = |token: &Token, words: &[&str]| matches!(token, Token::Word(word) if words.iter().any(|known| word.eq_ignore_ascii_case(known)));
    let mut enclosing = Vec::new();
    let mut is_inside = false;
    let mut all = Vec::with_capacity(tokens.len());
    for (index, token) in tokens.iter().enumerate() {
        match token {
            Token::Symbol('(') => {
                enclosing.push(is_inside);
                is_inside |= tokens[..index].last().is_some_and(|name| is_word(name, &FUNCTIONS_WITH_FROM));
            }
            Token::Symbol(')') => is_inside = enclosing.pop().unwrap_or(false),
            _ if is_word(token, &["select"]) => is_inside = false,
            _ => {}
        }
        all.push(is_inside);
    }
    all
}

/// The name at the start of `rest`, if that is a call of anything but a built-in which is known to read no table.
/// Stored functions are printed quoted. Loadable ones are printed bare, as built-ins are.
fn opaque_call<'t>(before: &[Token], rest: &'t [Token]) -> Option<&'t str> {
    use Token::{Name, Symbol, Word};
    let [first @ (Name(name) | Word(name)), Symbol('('), inside @ ..] = rest else { return None };
    let mut after_names = inside.iter().skip_while(|token| matches!(token, Name(_) | Symbol(',')));
    // `c (a, b) AS (` defines a CTE, and `) t (a, b)` names a subquery's columns.
    let lists_columns = after_names.next() == Some(&Symbol(')'))
        && (matches!(first, Name(_)) && before.last() == Some(&Symbol(')'))
            || matches!(after_names.next(), Some(Word(word)) if word == "as")
                && after_names.next() == Some(&Symbol('(')));
    let lower = name.to_lowercase();
    let is_built_in = matches!(first, Word(_))
        && before.last() != Some(&Symbol('.'))
        && (MYSQL.functions.get(&lower).is_some()
            || KEYWORDS.split_whitespace().chain(HARMLESS_FUNCTIONS.split_whitespace()).any(|known| known == lower));
    (!lists_columns && !is_built_in).then_some(name)
}

fn tokens(text: &str) -> Vec<Token> {
    let is_word = |c: &char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_$".contains(*c);
    let mut tokens = Vec::new();
    let mut chars = text.chars().peekable();
    while let Some(first) = chars.next() {
        tokens.push(match first {
            '`' | '"' | '\'' => {
                let mut content = String::new();
                while let Some(next) = chars.next() {
                    match next {
                        '\\' if first == '\'' => drop(chars.next()),
                        _ if next == first && chars.next_if_eq(&first).is_none() => break,
                        _ => content.push(next),
                    }
                }
                if first == '\'' { Token::Literal } else { Token::Name(content) }
            }
            _ if first.is_whitespace() => continue,
            _ if is_word(&first) => {
                Token::Word(std::iter::successors(Some(first), |_| chars.next_if(is_word)).collect())
            }
            _ => Token::Symbol(first),
        });
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_are_told_from_columns_and_text() {
        let definition = "select `i`.`id` AS `id`,'it\\'s from `x`.`y`' AS `t`,(select max(`d`.`s`.`n`) from `d`.`s`) \
            AS `m` from ((`d`.`it``em` `i` join `e`.`b`) left join `d`.`c` on((`i`.`id` = `d`.`c`.`id`)))";
        let (tables, calls) = sources(definition);
        assert_eq!(Vec::from_iter(tables.iter().map(ToString::to_string)), ["d.c", "d.it`em", "d.s", "e.b"]);
        assert_eq!(calls, None);
    }

    #[test]
    fn bare_names_and_stored_functions_are_found() {
        assert_eq!(
            sources("select `f`(1) AS x from d.T"),
            ([TableName::new("d", "T")].into(), Some("the function f".into()))
        );
    }
}
