//! A dialect's tables indexed by word, so that the lexer looks each token up once and the parser never searches.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::pattern::{self, Pattern};
use super::syntax::{TypeRow, Types};
use super::{Dialect, Fixity, Op, Operator};

/// Reserved by all six engines, or so nearly that no query can tell.
const RESERVED: &str = "ALL AND AS BETWEEN CASE CREATE DISTINCT ELSE FROM GROUP HAVING IN INTO IS NOT NULL ON OR ORDER \
    SELECT TABLE THEN UNION WHEN WHERE";

/// What one word or symbol means to a dialect. The lists hold what starts with it, longest first.
#[derive(Default)]
pub(crate) struct Entry {
    pub reserved: bool,
    pub not_alias: bool,
    pub distinct: bool,
    pub bare_function: bool,
    pub introducer: Option<&'static str>,
    pub prefix: Option<&'static Operator>,
    /// Infix and postfix operators.
    pub operators: Vec<&'static Operator>,
    pub call: Option<Pattern>,
    pub call_clauses: Vec<(&'static str, Pattern)>,
    pub samples: Vec<(&'static str, Pattern)>,
    pub types: Vec<(&'static TypeRow, Pattern)>,
}

pub(crate) struct Vocabulary {
    entries: HashMap<String, Entry>,
    /// The entry of all that is in no table.
    pub plain: Entry,
    pub column_definition: Pattern,
    pub unit: Pattern,
    /// The lowest operator level above every comparison.
    pub tight_level: u8,
}

impl Vocabulary {
    pub(super) fn new(dialect: &'static Dialect) -> Self {
        let syntax = dialect.syntax;
        let compile = |text| pattern::compile(text, syntax.rules);
        let membership = dialect.operator(Op::In).map_or(0, |operator| operator.level);
        let mut this = Vocabulary {
            entries: HashMap::default(),
            plain: Entry::default(),
            column_definition: compile(syntax.column_definition),
            unit: compile("<unit>"),
            tight_level: membership + 1,
        };
        this.each(RESERVED, |entry, _| entry.reserved = true);
        this.each(syntax.reserved, |entry, _| entry.reserved = true);
        this.each(syntax.not_aliases, |entry, _| entry.not_alias = true);
        this.each(syntax.distinct, |entry, _| entry.distinct = true);
        this.each(syntax.bare_functions, |entry, _| entry.bare_function = true);
        this.each(syntax.introducers, |entry, word| entry.introducer = Some(word));
        for operator in dialect.operators {
            let entry = this.first_word(operator.text);
            match operator.fixity {
                Fixity::Prefix => entry.prefix = Some(operator),
                Fixity::Infix | Fixity::Postfix => entry.operators.push(operator),
            }
        }
        for (names, text) in syntax.calls {
            this.each(names, |entry, _| entry.call = Some(compile(text)));
        }
        for (words, text) in syntax.call_clauses {
            this.first_word(words).call_clauses.push((words, compile(text)));
        }
        for (words, text) in syntax.samples {
            this.first_word(words).samples.push((words, compile(text)));
        }
        if let Types::Listed(rows) = syntax.types {
            for row in rows {
                this.first_word(row.words).types.push((row, compile(row.tail)));
            }
        }
        for entry in this.entries.values_mut() {
            entry.operators.sort_by_key(|operator| Reverse(operator.text.len()));
            entry.samples.sort_by_key(|(words, _)| Reverse(words.len()));
            entry.types.sort_by_key(|(row, _)| Reverse(row.words.len()));
        }
        this
    }

    /// The entry of a symbol or an upper-case word.
    #[inline]
    pub fn get(&self, word: &str) -> Option<&Entry> {
        self.entries.get(word)
    }

    fn each(&mut self, words: &'static str, change: impl Fn(&mut Entry, &'static str)) {
        for word in words.split_whitespace() {
            change(self.first_word(word), word);
        }
    }

    fn first_word(&mut self, phrase: &str) -> &mut Entry {
        self.entries.entry(phrase.split(' ').next().unwrap_or(phrase).to_ascii_uppercase()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::pattern::Step;

    fn check(dialect: &Dialect, pattern: &Pattern) {
        for step in pattern {
            match step {
                Step::Words(words) => assert!(
                    words.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b" _:*".contains(&b)),
                    "{dialect:?} has the stray pattern item {words}"
                ),
                Step::Choice { branches, .. } => branches.iter().for_each(|branch| check(dialect, branch)),
                _ => {}
            }
        }
    }

    #[test]
    fn every_pattern_is_well_formed() {
        for dialect in crate::dialect::ALL {
            let vocabulary = dialect.vocabulary();
            check(dialect, &vocabulary.column_definition);
            for entry in vocabulary.entries.values() {
                let phrases = entry.call_clauses.iter().chain(&entry.samples).map(|(_, pattern)| pattern);
                let tails = entry.types.iter().map(|(_, pattern)| pattern);
                phrases.chain(tails).chain(&entry.call).for_each(|pattern| check(dialect, pattern));
            }
        }
    }
}
