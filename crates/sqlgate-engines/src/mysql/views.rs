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

/// The tables that `definition` reads.
pub(super) fn sources(definition: &str) -> BTreeSet<TableName> {
    let tokens = tokens(definition);
    let mut found = BTreeSet::new();
    for (index, window) in tokens.windows(3).enumerate() {
        let [Token::Name(schema), Token::Sign('.'), Token::Name(name)] = window else { continue };
        // The server prints commas between tables as joins. A third part or a bracket makes it a column or a call.
        let before = tokens[..index].iter().rfind(|token| **token != Token::Sign('('));
        if matches!(before, Some(Token::Word(word)) if word == "from" || word.ends_with("join"))
            && !matches!(tokens.get(index + 3), Some(Token::Sign('.' | '(')))
        {
            found.insert(TableName::new(schema, name));
        }
    }
    found
}

fn tokens(text: &str) -> Vec<Token> {
    let is_word = |c: &char| c.is_alphanumeric() || *c == '_';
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
                let word = std::iter::successors(Some(first), |_| chars.next_if(is_word));
                Token::Word(word.map(|c| c.to_ascii_lowercase()).collect())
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
        let names: Vec<_> = sources(definition).iter().map(ToString::to_string).collect();
        assert_eq!(names, ["d.c", "d.it`em", "d.s", "e.b"]);
    }
}
