//! Finds the tables in a view's definition, as the server prints it: every table as `` `schema`.`name` ``.

use std::collections::BTreeSet;

use sqlgate_compiler::schema::TableName;

#[derive(PartialEq)]
enum Token {
    Name(String),
    Word(String),
    Sign(char),
    Literal,
}

/// The tables that `definition` reads, and whether it calls a stored function, which may read any.
pub(super) fn sources(definition: &str) -> (BTreeSet<TableName>, bool) {
    use Token::{Name, Sign, Word};
    let tokens = tokens(definition);
    // Built-in functions are printed bare.
    let calls =
        (0..tokens.len()).any(|at| matches!(tokens[at..], [Name(_), Sign('('), ..] | [Sign('.'), _, Sign('('), ..]));
    let mut found = BTreeSet::new();
    for (index, window) in tokens.windows(3).enumerate() {
        let [Name(schema) | Word(schema), Sign('.'), Name(name) | Word(name)] = window else { continue };
        // The server prints commas between tables as joins. A third part makes it a column.
        let before = tokens[..index].iter().rfind(|token| **token != Sign('('));
        if matches!(before, Some(Word(word)) if word == "from" || word.ends_with("join"))
            && tokens.get(index + 3) != Some(&Sign('.'))
        {
            found.insert(TableName::new(schema, name));
        }
    }
    (found, calls)
}

fn tokens(text: &str) -> Vec<Token> {
    let is_word = |c: &char| !c.is_ascii() || c.is_ascii_alphanumeric() || "_$".contains(*c);
    let (mut tokens, mut chars) = (Vec::new(), text.chars().peekable());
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
            _ => Token::Sign(first),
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
        assert!(!calls);
    }

    #[test]
    fn bare_names_and_stored_functions_are_found() {
        assert_eq!(sources("select `f`(1) AS x from d.T"), ([TableName::new("d", "T")].into(), true));
    }
}
