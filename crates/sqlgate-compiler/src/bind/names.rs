//! Comparing names as the source does, and making up names that the target takes.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use super::Binder;
use crate::authorize::{lower_case, same_ignoring_case};
use crate::diagnostic::Result;
use crate::dialect::scoping::Fold;
use crate::tree::expr::{Ident, Quote};

/// A name to look for, folded as the source folds it, with the rule by which it is compared.
#[derive(Clone, Copy)]
pub(super) struct SoughtName<'a> {
    pub text: &'a str,
    /// Letter case matters.
    exact: bool,
    /// If nothing matches exactly, letter case is ignored. A translation needs that, since Oracle and Firebird fold
    /// names to upper case and PostgreSQL to lower.
    falls_back_to_any_case: bool,
}

impl SoughtName<'_> {
    pub fn is(self, name: &str) -> bool {
        if self.exact { self.text == name } else { same_ignoring_case(self.text, name) }
    }

    /// The searches to try in turn: this one, and then the one that ignores letter case, if that is allowed.
    pub fn attempts(self) -> impl Iterator<Item = Self> {
        [self, SoughtName { exact: false, ..self }]
            .into_iter()
            .take(1 + usize::from(self.exact && self.falls_back_to_any_case))
    }
}

impl<'a> Binder<'a> {
    /// The name as the source engine stores it.
    pub fn fold(&self, ident: &Ident<'a>) -> &'a str {
        let text = if ident.quote == Quote::None { self.fold_text(ident.text) } else { ident.text };
        self.scoping.truncate_at.map_or(text, |most| &text[..text.floor_char_boundary(most)])
    }

    pub(super) fn fold_text(&self, text: &'a str) -> &'a str {
        match self.scoping.fold {
            Fold::Lower => self.lower_case(text),
            Fold::Upper => self.meter.arena.alloc_str(&text.to_uppercase()),
            Fold::None => text,
        }
    }

    pub(super) fn lower_case(&self, text: &'a str) -> &'a str {
        if !text.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return text;
        }
        let lower = self.meter.arena.alloc_str(text);
        lower.make_ascii_lowercase();
        lower
    }

    pub(super) fn folded(&self, ident: &Ident<'a>) -> Ident<'a> {
        Ident { text: self.fold(ident), ..*ident }
    }

    pub(super) fn wanted(&self, ident: &Ident<'a>, exact: bool) -> SoughtName<'a> {
        let text = self.fold(ident);
        let cost = 1 + text.len() / if exact || text.is_ascii() { 32 } else { 1 };
        self.name_cost.set(self.name_cost.get().max(cost));
        SoughtName { text, exact, falls_back_to_any_case: ident.quote == Quote::None && self.translating() }
    }

    /// Counts work that grows with the length of the names compared.
    pub(super) fn charge_search(&self, units: usize) -> Result<()> {
        self.meter.charge(units * self.name_cost.get())
    }

    pub(super) fn wanted_column(&self, ident: &Ident<'a>) -> SoughtName<'a> {
        self.wanted(ident, (self.scoping.exact_columns)(self.source_server))
    }

    pub(super) fn wanted_table(&self, ident: &Ident<'a>) -> SoughtName<'a> {
        self.wanted(ident, (self.scoping.exact_tables)(self.source_server))
    }

    /// Whether the target takes `name`, quoted, as an alias, and keeps it as it is.
    pub(super) fn is_renderable(&self, name: &str) -> bool {
        (1..=self.options.target.spelling.longest_name).contains(&name.len())
            && !name.starts_with(' ')
            && !name.ends_with(' ')
            && name.bytes().all(|byte| (b' '..0xf0).contains(&byte) && byte != b'"')
    }

    /// Adds to `taken`, and returns, a name that it did not hold: `name`, or `name_2` and so on. `fallback` replaces a
    /// name that the target would not take.
    pub(super) fn unique(&self, taken: &mut UniqueNames<'a>, name: &'a str, fallback: &'static str) -> &'a str {
        let name = if self.is_renderable(name) { name } else { fallback };
        let stem = &name[..name.floor_char_boundary(self.options.target.spelling.longest_name - 7)];
        taken.claim(name, |number| bumpalo::format!(in self.meter.arena, "{}_{}", stem, number + 1).into_bump_str())
    }

    /// An alias that no other relation of the statement has.
    pub fn unique_alias(&mut self, name: &'a str) -> &'a str {
        let mut aliases = std::mem::take(&mut self.aliases);
        let alias = self.unique(&mut aliases, name, "t");
        self.aliases = aliases;
        alias
    }
}

/// A set of names that differ by more than letter case, each with how often it has been asked for again.
#[derive(Default)]
pub(super) struct UniqueNames<'a>(HashMap<Caseless<'a>, u32>);

impl<'a> UniqueNames<'a> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(HashMap::with_capacity_and_hasher(capacity, foldhash::fast::RandomState::default()))
    }

    /// Takes `name` if it is free, else the first free one of `variant(1)`, `variant(2)` and so on.
    pub fn claim(&mut self, name: &'a str, variant: impl Fn(u32) -> &'a str) -> &'a str {
        let mut candidate = name;
        loop {
            if let std::collections::hash_map::Entry::Vacant(free) = self.0.entry(Caseless(candidate)) {
                free.insert(0);
                return candidate;
            }
            let repeats = self.0.entry(Caseless(name)).or_default();
            *repeats += 1;
            candidate = variant(*repeats);
        }
    }
}

#[derive(Clone, Copy)]
struct Caseless<'a>(&'a str);

impl PartialEq for Caseless<'_> {
    fn eq(&self, other: &Self) -> bool {
        same_ignoring_case(self.0, other.0)
    }
}

impl Eq for Caseless<'_> {}

impl Hash for Caseless<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.0.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
            self.0.hash(state);
        } else {
            lower_case(self.0).collect::<String>().hash(state);
        }
    }
}
