//! Takes a bound query from the source's terms into the target's, with the same answer or not at all.
//!
//! The source's [`Behaviour`](crate::dialect::behaviour::Behaviour) says what each construct means. [`value`] works
//! that meaning out in a few [`Meaning`](crate::dialect::meaning::Meaning)s, for which the target has templates. The
//! other files walk the tree and rebuild the clauses that the target lacks.
//!
//! An operand that a template repeats is shared, not copied, so this pass stays linear. The renderer's budgets bound
//! what it grows to.

mod advice;
mod aggregate;
mod call;
mod cte;
mod dependence;
mod distinct;
mod expr;
mod from;
mod group;
mod labels;
mod order;
mod output;
mod query;
mod same;
mod select;
mod subquery;
mod value;
mod window;

pub(crate) use advice::advise;
use foldhash::HashMap;
pub(crate) use value::{iso_date, iso_time};

use crate::bind::Binder;
use crate::diagnostic::{Result, Span};
use crate::dialect::meaning::Topic;
use crate::tree::bound::{Cte, Query, With};
use crate::types::{Family, Type};
use value::{Term, Writer};

/// `assigned` are the types of the columns that the query's last items are written to.
pub(crate) fn translate<'a>(binder: &mut Binder<'a>, query: &'a Query<'a>, assigned: &[Type]) -> Result<&'a Query<'a>> {
    let mut pass = Translator {
        binder,
        columns: HashMap::default(),
        ctes: HashMap::default(),
        hoisted: Vec::new(),
        recursive: false,
        scopes: Vec::new(),
        nesting: 0,
        reach: usize::MAX,
        draws: 0,
        presorted: false,
        windows: 0,
        queries: 0,
        labels: labels::Labels::default(),
    };
    let w = pass.writer(query.span);
    if let Some(symbol) = w.server.shadowed_operators.first() {
        return Err(w.refuse(Topic::Numbers, format_args!("For a database that redefines {symbol}, a statement")));
    }
    let mut output = pass.query_of(query, assigned)?;
    if output.columns.iter().any(|column| column.family() == Family::Interval) {
        return Err(w.refuse(Topic::Dates, "An interval as a result"));
    }
    pass.labels.check(w)?;
    if !pass.hoisted.is_empty() {
        let ctes = w.build.slice(&pass.hoisted);
        output.query.with = Some(With { recursive: pass.recursive, ctes, max_recursion: None });
    }

    if let Some(with) = output.query.with.as_mut().filter(|with| with.recursive && w.target.recursion_needs_option) {
        with.max_recursion = Some(0);
    }
    w.build.meter.end_phase()?;
    Ok(w.build.alloc(output.query))
}

struct Translator<'a, 'b> {
    binder: &'b mut Binder<'a>,
    /// Each column in scope, by its relation's id and its rendered name, with the depth of its SELECT.
    columns: HashMap<(u32, &'a str), (Term<'a>, usize)>,
    /// The columns of each CTE.
    ctes: HashMap<&'a str, Vec<Term<'a>>>,
    /// All CTEs so far, for a target that takes only one WITH.
    hoisted: Vec<Cte<'a>>,
    recursive: bool,
    /// The enclosing SELECTs.
    scopes: Vec<group::Scope<'a>>,
    /// How many queries enclose the current one.
    nesting: usize,
    /// The depth of the outermost SELECT whose columns the current query has read.
    reach: usize,
    /// The volatile calls so far.
    draws: u32,
    /// A subquery was sorted without a limit, which only serves what reads its rows in that order.
    presorted: bool,
    /// The window functions so far.
    windows: usize,
    /// The queries so far.
    queries: usize,
    labels: labels::Labels<'a>,
}

impl<'a> Translator<'a, '_> {
    fn writer(&self, span: Span) -> Writer<'a> {
        let options = self.binder.options;
        Writer {
            build: self.binder.build_for_target(span),
            dialect: options.source,
            source: options.source.behaviour,
            target: options.target.behaviour,
            server: options.server(),
            in_write: self.binder.has_write,
        }
    }

    /// Runs `step`, and tells the depth of the outermost SELECT whose columns it read.
    fn reaching<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, usize)> {
        let outer = std::mem::replace(&mut self.reach, usize::MAX);
        let result = step(self)?;
        let reach = self.reach;
        self.reach = reach.min(outer);
        Ok((result, reach))
    }

    /// The bits of the volatile calls since there were `before` of them.
    fn drawn_since(&self, before: u32) -> u64 {
        (before..self.draws).fold(0, |bits, draw| bits | 1 << (draw % u64::BITS))
    }
}
