//! Reads special syntax by the patterns of the dialect's table.

use bumpalo::collections::Vec;

use super::Parser;
use crate::diagnostic::{Diagnostic, Result};
use crate::dialect::pattern::Step;
use crate::lex::TokenKind;
use crate::tree::expr::{Arg, ColumnDefinition, TypePart};
use crate::tree::raw::Raw;

pub(super) type Definitions<'a> = Option<&'a [ColumnDefinition<'a, Raw>]>;

/// What a pattern has matched so far.
struct Matched<'a> {
    args: Vec<'a, Arg<'a, Raw>>,
    /// Set while a type is read. Matched words then go here, and not among the arguments.
    parts: Option<Vec<'a, TypePart<'a>>>,
    columns: Definitions<'a>,
}

impl<'a> Parser<'a, '_> {
    pub(super) fn arguments_by(&mut self, pattern: &'static [Step]) -> Result<&'a [Arg<'a, Raw>]> {
        Ok(self.arguments_and_columns_by(pattern)?.0)
    }

    pub(super) fn arguments_and_columns_by(
        &mut self,
        pattern: &'static [Step],
    ) -> Result<(&'a [Arg<'a, Raw>], Definitions<'a>)> {
        let mut matched = Matched { args: self.vec(), parts: None, columns: None };
        self.steps(pattern, &mut matched)?;
        Ok((matched.args.into_bump_slice(), matched.columns))
    }

    pub(super) fn type_parts(&mut self, pattern: &'static [Step]) -> Result<&'a [TypePart<'a>]> {
        let mut matched = Matched { args: self.vec(), parts: Some(self.vec()), columns: None };
        self.steps(pattern, &mut matched)?;
        Ok(matched.parts.map_or(&[], Vec::into_bump_slice))
    }

    pub(super) fn column_definitions(&mut self) -> Result<&'a [ColumnDefinition<'a, Raw>]> {
        self.parenthesized_list(|this| {
            if this.is("NESTED") && (2..=3).any(|n| this.phrase_at(n, "COLUMNS (").is_some()) {
                let name = this.label()?;
                this.eat("PATH");
                let path = this.string()?;
                this.expect("COLUMNS")?;
                let nested = this.descend(Self::column_definitions)?;
                return Ok(ColumnDefinition { name, args: this.one(Arg::Value(path)), nested });
            }
            let name = this.label()?;
            Ok(ColumnDefinition { name, args: this.arguments_by(&this.vocabulary.column_definition)?, nested: &[] })
        })
    }

    fn steps(&mut self, steps: &'static [Step], matched: &mut Matched<'a>) -> Result<()> {
        steps.iter().try_for_each(|step| self.step(step, matched))
    }

    fn step(&mut self, step: &'static Step, matched: &mut Matched<'a>) -> Result<()> {
        match step {
            Step::Words(words) => {
                self.expect_phrase(words)?;
                match &mut matched.parts {
                    Some(parts) => parts.push(TypePart::Words(words)),
                    None => matched.args.push(Arg::Words(words)),
                }
            }
            Step::Respelled(written, kept) => {
                self.expect(written)?;
                matched.args.push(Arg::Words(kept));
            }
            Step::Comma => {
                self.expect(",")?;
                matched.args.push(Arg::Comma);
            }
            Step::Value => matched.args.push(Arg::Value(self.expr()?)),
            Step::TightValue => matched.args.push(Arg::Value(self.expr_from(self.vocabulary.tight_level)?)),
            Step::String => matched.args.push(Arg::Value(self.string()?)),
            Step::Label => {
                let label = self.label()?;
                matched.args.push(Arg::Label(self.alloc(label)));
            }
            Step::Type => matched.args.push(Arg::Type(self.type_name()?)),
            Step::ColumnType => matched.args.push(Arg::Type(self.any_type_name()?)),
            Step::Order if !self.is("ORDER") => return Err(self.expected("ORDER BY")),
            Step::Order => matched.args.push(Arg::OrderBy(self.order_by()?)),
            Step::Sizes => {
                let sizes = self.sizes()?;
                matched.parts.iter_mut().for_each(|parts| parts.push(sizes));
            }
            Step::Columns => {
                self.expect("COLUMNS")?;
                matched.columns = Some(self.column_definitions()?);
            }
            Step::Choice { branches, optional, repeats } => loop {
                match branches.iter().find(|branch| self.starts(branch)) {
                    Some(branch) => self.steps(branch, matched)?,
                    None if *optional => break,
                    None => return Err(self.no_branch(branches)),
                }
                if !repeats {
                    break;
                }
            },
        }
        Ok(())
    }

    /// Whether the next token can be the first that `steps` take.
    fn starts(&self, steps: &[Step]) -> bool {
        let token = self.peek();
        match steps {
            [] => false,
            [Step::Words(words) | Step::Respelled(words, _), ..] => self.is_phrase(words),
            [Step::Comma, ..] => token.word == ",",
            [Step::Value | Step::TightValue, ..] => match token.kind {
                TokenKind::Symbol | TokenKind::End => token.word == "(" || token.entry.prefix.is_some(),
                _ => !matches!(token.word, "FROM" | "ORDER" | "RETURNING"),
            },
            [Step::String, ..] => self.at_string(),
            [Step::Type | Step::ColumnType, ..] => self.at_name() || !token.entry.types.is_empty(),
            [Step::Label, ..] => self.at_name(),
            [Step::Sizes, ..] => token.word == "(",
            [Step::Order, ..] => token.word == "ORDER",
            [Step::Columns, ..] => token.word == "COLUMNS",
            [Step::Choice { branches, optional, .. }, rest @ ..] => {
                branches.iter().any(|branch| self.starts(branch)) || *optional && self.starts(rest)
            }
        }
    }

    #[cold]
    fn no_branch(&self, branches: &[std::vec::Vec<Step>]) -> Diagnostic {
        let mut firsts = std::vec::Vec::new();
        branches.iter().for_each(|branch| describe(branch, &mut firsts));
        let more = if firsts.len() > 12 { " or the like" } else { "" };
        firsts.truncate(12);
        self.expected(&(firsts.join(" or ") + more))
    }
}

fn describe<'p>(steps: &'p [Step], firsts: &mut std::vec::Vec<&'p str>) {
    match steps.first() {
        Some(Step::Words(words) | Step::Respelled(words, _)) => firsts.push(words),
        Some(Step::Comma) => firsts.push("a comma"),
        Some(Step::String) => firsts.push("a string"),
        Some(Step::Type | Step::ColumnType) => firsts.push("a type"),
        Some(Step::Choice { branches, .. }) => branches.iter().for_each(|branch| describe(branch, firsts)),
        _ => firsts.push("an expression"),
    }
}
