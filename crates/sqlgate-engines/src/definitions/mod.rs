//! Reads the SQL text that an engine keeps of its tables, triggers and routines.
//!
//! The text is in each engine's full language, which the compiler does not parse, so these modules work on tokens.

mod constraints;
mod reversibility;
mod tokens;

pub(crate) use self::constraints::{checks, resolves_conflicts};
pub(crate) use self::reversibility::{Definition, Definitions, Reference, Usage, mark_irreversible_triggers};
pub(crate) use self::tokens::{Name, Syntax, Token, TokenKind, names, tokens};
