//! Splits a definition into words, quoted names, strings and symbols, and drops its comments.

use std::ops::Range;

/// Whose rules for quotes and comments apply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Postgres,
    /// The flags follow the `sql_mode` under which the text was written.
    MySql {
        ansi_quotes: bool,
        backslash_escapes: bool,
    },
    Sqlite,
    Firebird,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// A keyword, a number or a name without quotes.
    Word,
    QuotedName,
    String,
    /// One other character.
    Symbol,
}

pub(crate) struct Token {
    pub kind: TokenKind,
    /// Without its quotes.
    pub text: String,
    /// Where it is in the definition, with its quotes.
    pub span: Range<usize>,
}

impl Token {
    /// Whether it is one of these keywords or symbols, whatever the letter case.
    pub fn is_any(&self, words: &[&str]) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Symbol)
            && words.iter().any(|word| word.eq_ignore_ascii_case(&self.text))
    }

    fn may_be_name(&self) -> bool {
        self.kind == TokenKind::QuotedName
            || self.kind == TokenKind::Word && !self.text.bytes().all(|byte| byte.is_ascii_digit())
    }
}

pub(crate) fn tokens(sql: &str, syntax: Syntax) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut rest = sql;
    while let Some(first) = rest.chars().next() {
        if let Some(after) = after_blank(rest, first, syntax) {
            rest = after;
            continue;
        }
        let (kind, text, after) = token(rest, first, syntax);
        tokens.push(Token { kind, text, span: sql.len() - rest.len()..sql.len() - after.len() });
        rest = after;
    }
    tokens
}

/// A word or a quoted name, with those that follow it after dots.
pub(crate) struct Name<'a> {
    pub parts: Vec<&'a Token>,
    /// All tokens before it.
    pub before: &'a [Token],
    /// A parenthesis follows it.
    pub has_arguments: bool,
}

/// Everything in `tokens` that may be a name. Keywords are among them.
pub(crate) fn names(tokens: &[Token]) -> Vec<Name<'_>> {
    let mut names = Vec::new();
    let mut rest = tokens;
    while let [first, after @ ..] = rest {
        let before = &tokens[..tokens.len() - rest.len()];
        rest = after;
        if !first.may_be_name() {
            continue;
        }
        let mut parts = vec![first];
        while let [dot, part, after @ ..] = rest
            && dot.is_any(&["."])
            && part.may_be_name()
        {
            parts.push(part);
            rest = after;
        }
        names.push(Name { parts, before, has_arguments: rest.first().is_some_and(|next| next.is_any(&["("])) });
    }
    names
}

/// The text after the space or the comment that starts `sql`, if one does.
fn after_blank(sql: &str, first: char, syntax: Syntax) -> Option<&str> {
    let is_mysql = matches!(syntax, Syntax::MySql { .. });
    if first.is_ascii_whitespace() || first == '\u{feff}' {
        return Some(&sql[first.len_utf8()..]);
    }
    // On MySQL `1--1` is a subtraction.
    let dashes = sql.strip_prefix("--").is_some_and(|text| !is_mysql || text.chars().next().is_none_or(|c| c <= ' '));
    if dashes || is_mysql && first == '#' {
        let ends_line = |c| c == '\n' || c == '\r' && syntax == Syntax::Postgres;
        return Some(sql.split_once(ends_line).map_or("", |(_, after)| after));
    }
    let mut rest = sql.strip_prefix("/*")?;
    // MySQL and MariaDB run what such a comment holds.
    if is_mysql && let Some(code) = rest.strip_prefix('!').or_else(|| rest.strip_prefix("M!")) {
        return Some(code.trim_start_matches(|c: char| c.is_ascii_digit()));
    }
    if syntax != Syntax::Postgres {
        return Some(until(rest, "*/").1);
    }
    // PostgreSQL nests block comments.
    let mut depth = 1;
    while depth > 0 && !rest.is_empty() {
        let step = match rest.as_bytes() {
            [b'/', b'*', ..] => 1,
            [b'*', b'/', ..] => -1,
            _ => 0,
        };
        depth += step;
        rest = &rest[if step == 0 { rest.ceil_char_boundary(1) } else { 2 }..];
    }
    Some(rest)
}

fn token(sql: &str, first: char, syntax: Syntax) -> (TokenKind, String, &str) {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let rest = &sql[first.len_utf8()..];
    let enclosed = |kind, start: usize, end: &str| {
        let (text, after) = until(&sql[start..], end);
        (kind, text.to_owned(), after)
    };
    match (first, syntax) {
        ('\'', Syntax::MySql { backslash_escapes: true, .. })
        | ('"', Syntax::MySql { ansi_quotes: false, backslash_escapes: true }) => {
            quoted(TokenKind::String, rest, first, Backslash::Escapes)
        }
        ('\'', _) | ('"', Syntax::MySql { ansi_quotes: false, .. }) => {
            quoted(TokenKind::String, rest, first, Backslash::Literal)
        }
        ('"', _) | ('`', Syntax::MySql { .. } | Syntax::Sqlite) => {
            quoted(TokenKind::QuotedName, rest, first, Backslash::Literal)
        }
        ('[', Syntax::Sqlite) => enclosed(TokenKind::QuotedName, 1, "]"),
        ('e' | 'E', Syntax::Postgres) if rest.starts_with('\'') => {
            quoted(TokenKind::String, &rest[1..], '\'', Backslash::Escapes)
        }
        ('$', Syntax::Postgres) => {
            let after_tag = rest.trim_start_matches(|c| in_word(c) && c != '$');
            match after_tag.strip_prefix('$') {
                Some(body) => enclosed(TokenKind::String, sql.len() - body.len(), &sql[..sql.len() - body.len()]),
                None => (TokenKind::Symbol, first.into(), rest),
            }
        }
        ('q' | 'Q', Syntax::Firebird) if rest.starts_with('\'') => {
            let opening = rest[1..].chars().next().unwrap_or('\'');
            let pairs = [('(', ')'), ('[', ']'), ('{', '}'), ('<', '>')];
            let closing = pairs.into_iter().find(|pair| pair.0 == opening).map_or(opening, |pair| pair.1);
            enclosed(TokenKind::String, sql.ceil_char_boundary(sql.len().min(3)), &format!("{closing}'"))
        }
        _ if in_word(first) => {
            let (word, after) = sql.split_at(sql.find(|c| !in_word(c)).unwrap_or(sql.len()));
            (TokenKind::Word, word.to_owned(), after)
        }
        _ => (TokenKind::Symbol, first.into(), rest),
    }
}

/// What a backslash means inside quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Backslash {
    Escapes,
    Literal,
}

/// Reads up to the closing `quote`. A doubled one stands for itself.
fn quoted(kind: TokenKind, sql: &str, quote: char, backslash: Backslash) -> (TokenKind, String, &str) {
    let mut text = String::new();
    let mut rest = sql.chars();
    while let Some(c) = rest.next() {
        if c == '\\' && backslash == Backslash::Escapes || c == quote && rest.as_str().starts_with(quote) {
            text.extend(rest.next());
        } else if c == quote {
            break;
        } else {
            text.push(c);
        }
    }
    (kind, text, rest.as_str())
}

fn until<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    text.split_once(end).unwrap_or((text, ""))
}
