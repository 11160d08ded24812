//! Windows and their frames.

use super::Parser;
use crate::diagnostic::Result;
use crate::dialect::Feature;
use crate::tree::expr::{Frame, FrameBound, FrameUnit, Ident, Over, Window};
use crate::tree::raw::Raw;

impl<'a> Parser<'a, '_> {
    pub(super) fn over(&mut self) -> Result<Option<Over<'a, Raw>>> {
        let next = self.ahead(1);
        // Where OVER is not reserved, `count(*) over,` has an alias.
        if !self.is("OVER") || next.entry.reserved || next.word == "," {
            return Ok(None);
        }
        self.next();
        if self.is("(") {
            let window = self.window()?;
            return Ok(Some(Over::Window(self.alloc(window))));
        }
        self.window_name().map(|name| Some(Over::Named(name)))
    }

    pub(super) fn named_windows(&mut self) -> Result<&'a [(Ident<'a>, Window<'a, Raw>)]> {
        if !self.eat_feature("WINDOW", Feature::NamedWindows)? {
            return Ok(&[]);
        }
        self.list(|this| {
            let name = this.name()?;
            this.expect("AS")?;
            Ok((name, this.window()?))
        })
    }

    fn window_name(&mut self) -> Result<&'a Ident<'a>> {
        let name = self.name()?;
        self.require_at(Feature::NamedWindows, name.span)?;
        Ok(self.alloc(name))
    }

    fn window(&mut self) -> Result<Window<'a, Raw>> {
        self.parenthesized(|this| {
            let extends = this.at_name() && !matches!(this.peek().word, "PARTITION" | "ROWS" | "RANGE" | "GROUPS");
            let base = if extends { Some(this.window_name()?) } else { None };
            let partition_by = if this.eat_phrase("PARTITION BY") { this.list(Self::expr)? } else { &[] };
            Ok(Window { base, partition_by, order_by: this.order_by()?, frame: this.frame()? })
        })
    }

    fn frame(&mut self) -> Result<Option<Frame<'a, Raw>>> {
        let (unit, feature) = match self.peek().word {
            "ROWS" => (FrameUnit::Rows, Feature::WindowFrames),
            "RANGE" => (FrameUnit::Range, Feature::WindowFrames),
            "GROUPS" => (FrameUnit::Groups, Feature::GroupsFrame),
            _ => return Ok(None),
        };
        self.require(feature)?;
        self.next();
        let between = self.eat("BETWEEN");
        let start = self.frame_bound()?;
        let mut end = None;
        if between {
            self.expect("AND")?;
            end = Some(self.frame_bound()?);
        }
        let mut exclude = None;
        if self.eat_feature("EXCLUDE", Feature::FrameExclusion)? {
            let choices = ["CURRENT ROW", "GROUP", "TIES", "NO OTHERS"];
            exclude = Some(self.eat_any(&choices).ok_or_else(|| self.expected(&choices.join(" or ")))?);
        }
        Ok(Some(Frame { unit, start, end, exclude }))
    }

    fn frame_bound(&mut self) -> Result<FrameBound<'a, Raw>> {
        if self.eat_phrase("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        let offset = if self.eat("UNBOUNDED") { None } else { Some(self.expr()?) };
        if self.eat("PRECEDING") {
            Ok(FrameBound::Preceding(offset))
        } else if self.eat("FOLLOWING") {
            Ok(FrameBound::Following(offset))
        } else {
            Err(self.expected("PRECEDING or FOLLOWING"))
        }
    }
}
