//! The proof that a tree has passed the restricting stage.

use crate::write::WriteStage;

/// A bound tree with the key's masks and row filters in it. The renderer makes a command of nothing else, so a query
/// that skips [`restrict`](super::restrict::restrict) does not compile.
pub(crate) struct Restricted<T>(T);

impl<T> Restricted<T> {
    /// For [`restrict`](super::restrict::restrict), once it has applied the rules to `tree`.
    pub(super) fn after_applying_rules(tree: T) -> Self {
        Self(tree)
    }

    /// For `write::built_for_write`. No other code can make a [`WriteStage`].
    pub fn vouched_for_by(_: WriteStage, tree: T) -> Self {
        Self(tree)
    }

    /// Gives up the proof, in order to read or reshape the tree.
    pub fn into_tree(self) -> T {
        self.0
    }
}
