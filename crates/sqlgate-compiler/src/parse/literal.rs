//! Literals, typed literals and intervals.

use super::Parser;
use crate::diagnostic::Result;
use crate::dialect::Feature;
use crate::dialect::syntax::AdjacentStrings;
use crate::lex::TokenKind;
use crate::tree::expr::{Arg, Kind, Literal, TypeName};
use crate::tree::raw::{Expr, Raw};
use crate::types::Family;

impl<'a> Parser<'a, '_> {
    /// A constant or a `{{name}}`.
    pub(super) fn literal(&mut self) -> Result<Expr<'a>> {
        let token = self.peek();
        let kind = match token.kind {
            TokenKind::Parameter => Kind::Parameter(self.next().text),
            _ => Kind::Literal(self.constant()?),
        };
        self.node(token.span, kind)
    }

    pub(super) fn string(&mut self) -> Result<Expr<'a>> {
        if self.at_string() { self.literal() } else { Err(self.expected("a string")) }
    }

    pub(super) fn at_string(&self) -> bool {
        matches!(self.peek().kind, TokenKind::String | TokenKind::National)
    }

    pub(super) fn constant(&mut self) -> Result<Literal<'a>> {
        let token = self.peek();
        let literal = match (token.kind, token.word) {
            (TokenKind::String, _) => return Ok(Literal::String(self.string_value())),
            (TokenKind::National, _) => return Ok(Literal::Prefixed("N", self.string_value())),
            (TokenKind::Number, _) => {
                if token.text.contains('_') {
                    self.require(Feature::DigitSeparators)?;
                }
                if matches!(token.text.as_bytes(), [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..]) {
                    self.require(Feature::RadixNumbers)?;
                }
                Literal::Number(token.text)
            }
            (TokenKind::Hex, _) => Literal::Hex(token.text),
            (TokenKind::Bits, _) => Literal::Bits(token.text),
            (_, "NULL") => Literal::Null,
            (_, "TRUE" | "FALSE") => {
                self.require(Feature::BooleanLiterals)?;
                Literal::Boolean(token.word == "TRUE")
            }
            _ => return Err(self.expected("an expression")),
        };
        self.next();
        Ok(literal)
    }

    /// The string that is next, with those that the dialect joins to it.
    fn string_value(&mut self) -> &'a str {
        let first = self.next().text;
        if self.peek().kind != TokenKind::String
            || self.dialect.syntax.lexing.adjacent_strings != AdjacentStrings::Always
        {
            return first;
        }
        let mut joined = bumpalo::collections::String::from_str_in(first, self.meter.arena);
        while self.peek().kind == TokenKind::String {
            joined.push_str(self.next().text);
        }
        joined.into_bump_str()
    }

    /// The literal that the next word starts, if it does: `DATE '2024-07-01'`, `INTERVAL 1 DAY`, `_utf8mb4 'a'`.
    pub(super) fn literal_after_word(&mut self) -> Result<Option<Kind<'a, Raw>>> {
        let token = self.peek();
        let next = self.ahead(1);
        if token.word == "INTERVAL" {
            let is_function = next.word == "(" && self.holds_comma(1);
            if next.kind == TokenKind::Number || !is_function && self.has(Feature::IntervalExpression) {
                return self.interval().map(Some);
            }
        }
        let string_follows = next.kind == TokenKind::String;
        if let Some(introducer) = token.entry.introducer.filter(|_| string_follows || next.kind == TokenKind::Hex) {
            self.next();
            return Ok(Some(Kind::Literal(match string_follows {
                true => Literal::Prefixed(introducer, self.string_value()),
                false => Literal::PrefixedHex(introducer, self.next().text),
            })));
        }
        if !string_follows && token.entry.types.is_empty() {
            return Ok(None);
        }
        let any_type = self.has(Feature::AnyTypeLiteral) && !token.entry.reserved;
        if !any_type && !token.entry.types.iter().any(|(row, _)| row.literal) {
            return Ok(None);
        }
        let after = if next.word == "(" { self.behind_group(1) } else { next };
        if after.kind != TokenKind::String && !matches!(after.word, "WITH" | "WITHOUT" | "PRECISION" | "VARYING") {
            return Ok(None);
        }
        Ok(self.typed_literal()?.map(|(name, text)| Kind::Typed(name, text)))
    }

    /// Backtracks if no string follows the type. A type holds no expression, so that costs little.
    fn typed_literal(&mut self) -> Result<Option<(&'a TypeName<'a>, &'a str)>> {
        let start = self.at;
        let name = match self.any_type_name() {
            Ok(name) if self.peek().kind == TokenKind::String => name,
            _ => {
                self.at = start;
                return Ok(None);
            }
        };
        let text = self.next().text;
        if name.ty.family != Family::Interval || !name.parts.is_empty() {
            return Ok(Some((name, text)));
        }
        // An interval's qualifier stands behind its string.
        let parts = match self.tokens[start].entry.types.first() {
            Some((_, tail)) => self.type_parts(tail)?,
            None => &[],
        };
        Ok(Some((self.alloc(TypeName { parts, ..*name }), text)))
    }

    fn interval(&mut self) -> Result<Kind<'a, Raw>> {
        self.eat_feature("INTERVAL", Feature::IntervalExpression)?;
        let amount = self.expr()?;
        match self.arguments_by(&self.vocabulary.unit)? {
            [Arg::Words(unit)] => Ok(Kind::Interval(amount, unit)),
            _ => Err(self.expected("a unit such as DAY")),
        }
    }
}
