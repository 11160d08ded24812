//! One SELECT, from its list to its WINDOW clause.

use super::Parser;
use crate::diagnostic::Result;
use crate::dialect::Feature;
use crate::lex::TokenKind;
use crate::tree::expr::{ConnectBy, Distinct, GroupBy, Kind, ListKind, Quote};
use crate::tree::raw::{Body, Expr, Item, Name, Raw, Select};

impl<'a> Parser<'a, '_> {
    pub(super) fn select(&mut self) -> Result<&'a Select<'a>> {
        let first = self.next().span;
        let first_skip = self.first_skip()?;
        let distinct = self.distinct()?;
        let top = if first_skip.is_some() { first_skip } else { self.top()? };
        let ends =
            self.peek().kind == TokenKind::End || ["FROM", "WHERE", "LIMIT", ")"].iter().any(|word| self.is(word));
        let items = if ends && self.has(Feature::EmptySelectList) { &[] } else { self.list(Self::select_item)? };
        let from = if self.eat("FROM") { Some(self.from()?) } else { None };
        if from.is_none() && !self.has(Feature::SelectWithoutFrom) {
            let complete =
                self.peek().kind == TokenKind::End || matches!(self.peek().word, ")" | ";" | "UNION" | "WHERE");
            return Err(if complete { self.lacks(Feature::SelectWithoutFrom, first) } else { self.expected("FROM") });
        }
        let filter = self.expr_after("WHERE")?;
        let connect_by = self.connect_by()?;
        let mut group_by = self.group_by()?;
        let having = self.expr_after("HAVING")?;
        if group_by.is_none() {
            group_by = self.group_by()?;
        }
        let windows = self.named_windows()?;
        let span = self.span_from(first);
        Ok(self.alloc(Select { top, distinct, items, from, filter, connect_by, group_by, having, windows, span }))
    }

    /// `SELECT * FROM t` for the table that is named next.
    pub(super) fn whole_table(&mut self) -> Result<Body<'a>> {
        let first = self.peek().span;
        let from = self.unaliased_source()?;
        let expr = self.node(first, Kind::Name(Name { path: &[], star: true }))?;
        Ok(Body::Select(self.alloc(Select {
            top: None,
            distinct: Distinct::No,
            items: self.one(Item { expr, alias: None, span: expr.span }),
            from: Some(from),
            filter: None,
            connect_by: None,
            group_by: None,
            having: None,
            windows: &[],
            span: expr.span,
        })))
    }

    /// Takes `DISTINCT` or `ALL`, and says whether it was the former.
    pub(super) fn eat_distinct(&mut self) -> bool {
        let distinct = self.peek().entry.distinct;
        self.at += usize::from(distinct || self.is("ALL"));
        distinct
    }

    fn distinct(&mut self) -> Result<Distinct<'a, Raw>> {
        if !self.eat_distinct() {
            Ok(Distinct::No)
        } else if self.eat_feature("ON", Feature::DistinctOn)? {
            self.parenthesized_list(Self::expr).map(Distinct::On)
        } else {
            Ok(Distinct::Rows)
        }
    }

    pub(super) fn select_item(&mut self) -> Result<Item<'a>> {
        let token = self.peek();
        if self.eat("*") {
            let expr = self.node(token.span, Kind::Name(Name { path: &[], star: true }))?;
            return Ok(Item { expr, alias: None, span: token.span });
        }
        let is_string = matches!(token.kind, TokenKind::String | TokenKind::National);
        if self.ahead(1).word == "=" && (is_string || self.at_name()) && self.has(Feature::AliasAssignment) {
            let alias = if is_string { self.take_ident(Quote::Other)? } else { self.name()? };
            self.next();
            let first = self.peek().span;
            return Ok(Item { expr: self.expr()?, alias: Some(alias), span: self.span_from(first) });
        }
        self.aliased_expr()
    }

    pub(super) fn aliased_expr(&mut self) -> Result<Item<'a>> {
        let first = self.peek().span;
        let expr = self.expr()?;
        let span = self.span_from(first);
        Ok(Item { expr, alias: self.alias()?, span })
    }

    fn connect_by(&mut self) -> Result<Option<&'a ConnectBy<'a, Raw>>> {
        let mut start_with = self.start_with()?;
        if !self.eat_feature("CONNECT BY", Feature::ConnectBy)? {
            return if start_with.is_some() { Err(self.expected("CONNECT BY")) } else { Ok(None) };
        }
        let no_cycle = self.eat("NOCYCLE");
        let condition = self.expr()?;
        if start_with.is_none() {
            start_with = self.start_with()?;
        }
        Ok(Some(self.alloc(ConnectBy { start_with, no_cycle, condition })))
    }

    fn start_with(&mut self) -> Result<Option<Expr<'a>>> {
        if self.eat_feature("START WITH", Feature::ConnectBy)? { self.expr().map(Some) } else { Ok(None) }
    }

    fn group_by(&mut self) -> Result<Option<GroupBy<'a, Raw>>> {
        if !self.eat("GROUP") {
            return Ok(None);
        }
        self.expect("BY")?;
        let distinct = self.eat_feature("DISTINCT", Feature::GroupByDistinct)?;
        let keys = self.list(Self::group_key)?;
        let suffix = if self.eat_feature("WITH ROLLUP", Feature::WithRollup)? {
            Some("WITH ROLLUP")
        } else if self.is_pair("WITH", "CUBE") {
            self.require(Feature::WithRollup)?;
            self.eat_feature("WITH CUBE", Feature::GroupingSets)?.then_some("WITH CUBE")
        } else {
            None
        };
        Ok(Some(GroupBy { distinct, keys, suffix }))
    }

    fn group_key(&mut self) -> Result<Expr<'a>> {
        let first = self.peek().span;
        let (kind, feature, words) = match (self.peek().word, self.ahead(1).word) {
            ("ROLLUP", "(") => (ListKind::Rollup, Feature::Rollup, 1),
            ("CUBE", "(") => (ListKind::Cube, Feature::GroupingSets, 1),
            ("GROUPING", "SETS") => (ListKind::GroupingSets, Feature::GroupingSets, 2),
            ("(", next) if next == ")" || self.holds_comma(0) && self.has(Feature::GroupingSets) => {
                (ListKind::Tuple, Feature::GroupingSets, 0)
            }
            _ => return self.expr(),
        };
        self.require(feature)?;
        self.at += words;
        let empty = kind == ListKind::Tuple && self.eat_phrase("( )");
        let keys = if empty { &[] } else { self.descend(|this| this.parenthesized_list(Self::group_key))? };
        self.node(first, Kind::List(kind, keys))
    }
}
