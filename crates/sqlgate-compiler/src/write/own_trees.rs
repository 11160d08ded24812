//! The one way to render a tree that the restricting stage did not return.

use crate::authorize::Restricted;

/// Shows that a call comes from [`built_for_write`]. Its field is private, so no other code can make one.
pub(crate) struct WriteStage(());

/// Lets the renderer take a tree that sqlgate built itself for a write. It must be one of these:
///
/// - A preview, a command or a RETURNING query that was shaped from a restricted SELECT. The key's rules are in it.
/// - A lookup, a reading of the clock, or a test of a constraint. What it reads of tables was chosen by sqlgate, and
///   the caller decides what of its result the key may see.
///
/// Never pass an agent's expression that has not been through [`crate::compile::translate_and_restrict_write`].
pub(super) fn built_for_write<T>(tree: T) -> Restricted<T> {
    Restricted::vouched_for_by(WriteStage(()), tree)
}
