//! What SQLite keeps only as the text of a CREATE statement: a view's sources and a trigger's event.

/// A word, a quoted name or string without its quotes, or one other character. In lower case.
struct Token {
    text: String,
    quoted: bool,
}

impl Token {
    fn is_any(&self, words: &[&str]) -> bool {
        !self.quoted && words.contains(&self.text.as_str())
    }
}

fn tokens(mut sql: &str) -> Vec<Token> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let mut tokens = Vec::new();
    while let Some(first) = sql.chars().next() {
        let (text, quoted, rest) = match first {
            '-' if sql.starts_with("--") => (None, false, until(sql, "\n").1),
            '/' if sql.starts_with("/*") => (None, false, until(&sql[2..], "*/").1),
            _ if first.is_ascii_whitespace() || first == '\u{feff}' => (None, false, &sql[first.len_utf8()..]),
            '[' => {
                let (name, rest) = until(&sql[1..], "]");
                (Some(name.to_owned()), true, rest)
            }
            '\'' | '"' | '`' => {
                let quote = &sql[..1];
                let (start, mut rest) = until(&sql[1..], quote);
                let mut name = start.to_owned();
                while let Some((more, after)) = rest.strip_prefix(quote).map(|doubled| until(doubled, quote)) {
                    name.extend([quote, more]);
                    rest = after;
                }
                (Some(name), true, rest)
            }
            _ => {
                let (word, rest) = sql.split_at(sql.find(|c| !in_word(c)).unwrap_or(sql.len()).max(1));
                (Some(word.to_owned()), false, rest)
            }
        };
        tokens.extend(text.map(|text| Token { text: text.to_ascii_lowercase(), quoted }));
        sql = rest;
    }
    tokens
}

fn until<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    text.split_once(end).unwrap_or((text, ""))
}

/// Every name that stands where a view's text can name a table, in lower case. Some may be no table's.
/// The authorizer cannot say: it misses a table that a join reads only through USING.
pub(super) fn view_sources(sql: &str) -> Vec<String> {
    let tokens = tokens(sql);
    let (mut in_from, mut outer) = (false, Vec::new());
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

/// The same for a virtual table: the `content` of a full-text index, or any argument of another module.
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
