//! `text REGEXP pattern`, which calls `regexp(pattern, text)`.

use regex_automata::meta::{BuildError, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::{Class, Hir, HirKind};
use rusqlite::functions::Context;
use rusqlite::{Error, Result};

use super::{check_cost, text_of};
use crate::sqlite::heap::MemoryReservation;

/// What one pattern's automaton may grow to as it runs.
const CACHE_BYTES: usize = 512 << 10;
/// The most that a byte of a pattern takes once parsed, as in `\w`.
const PARSED_BYTES: usize = 3 << 10;
/// About what a literal byte or a class's range takes once compiled.
const COMPILED_BYTES: usize = 128;
/// The base-2 logarithm of the largest product of a text's length and a pattern's.
const PRODUCT: u32 = 29;

struct Pattern {
    regex: Regex,
    /// With its repetitions written out. Matching takes at most so many steps for each byte of text.
    length: usize,
    _memory: MemoryReservation,
}

pub(super) fn regexp(context: &Context<'_>) -> Result<Option<bool>> {
    let (Some(pattern), Some(text)) = (text_of(context.get_raw(0)), text_of(context.get_raw(1))) else {
        return Ok(None);
    };
    let pattern = match context.get_aux(0)? {
        Some(compiled) => compiled,
        None => context.set_aux(0, compile(&String::from_utf8_lossy(&pattern))?)?,
    };
    check_cost("REGEXP", text.len(), pattern.length, PRODUCT)?;
    Ok(Some(pattern.regex.is_match(&*text)))
}

fn compile(pattern: &str) -> Result<Pattern> {
    let _parsing = MemoryReservation::of(pattern.len().saturating_mul(PARSED_BYTES))?;
    let tree = regex_syntax::ParserBuilder::new().utf8(false).build().parse(pattern);
    let tree = tree.map_err(|error| Error::UserFunctionError(error.into()))?;
    let ranges = weight(&tree, |class| match class {
        Class::Unicode(class) => class.ranges().len(),
        Class::Bytes(class) => class.ranges().len(),
    });
    let memory = MemoryReservation::of(ranges.saturating_mul(COMPILED_BYTES).saturating_add(CACHE_BYTES))?;
    // Keeping track of groups would take their number times the automaton's size.
    let config =
        Regex::config().which_captures(WhichCaptures::Implicit).utf8_empty(false).hybrid_cache_capacity(CACHE_BYTES);
    let regex = Regex::builder().configure(config).build_from_hir(&tree).map_err(|error| unbuilt(&error))?;
    Ok(Pattern { regex, length: weight(&tree, |_| 1), _memory: memory })
}

fn unbuilt(error: &BuildError) -> Error {
    let too_large =
        r"The REGEXP pattern is too large. \w and \d cover all of Unicode: repeat [A-Za-z0-9_] or [0-9] instead";
    Error::UserFunctionError(error.size_limit().map_or_else(|| error.to_string(), |_| too_large.into()).into())
}

/// The parser bounds a tree's depth.
fn weight(tree: &Hir, of_class: fn(&Class) -> usize) -> usize {
    let inner = tree.kind().subs().iter().map(|sub| weight(sub, of_class)).fold(0, usize::saturating_add).max(1);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(class) => of_class(class),
        HirKind::Repetition(repeated) => inner.saturating_mul(repeated.max.unwrap_or(repeated.min).max(1) as usize),
        _ => inner,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_do_not_multiply_the_memory_of_a_match() {
        let Pattern { regex, .. } = compile(&format!(r"\b\w{{1,9}}{}\b", "(a?)".repeat(400))).unwrap();
        let mut cache = regex.create_cache();
        // A word boundary beside a letter outside ASCII needs the slowest engine.
        let text = "é".repeat(2000) + " é";
        assert!(regex.search_half_with(&mut cache, &text.as_str().into()).is_some());
        assert!(cache.memory_usage() < CACHE_BYTES, "{}", cache.memory_usage());
    }

    #[test]
    fn a_pattern_that_is_too_large_is_told_how_to_shrink() {
        assert!(compile(r"^\w{1,255}$").is_err_and(|error| error.to_string().contains("[A-Za-z0-9_]")));
        assert!(compile("^[A-Za-z0-9_]{1,255}$").is_ok());
    }
}
