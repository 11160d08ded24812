//! What masks and row filters need to know of an engine.

/// How masks are written on one engine, and how its planner is kept from a filtered row.
pub struct Guard {
    /// The masks of the text column `v`, in the dialect's own SQL.
    pub redact: &'static str,
    /// The mask that keeps an address's first character and its domain.
    pub email: &'static str,
    /// The mask that keeps the last four characters.
    pub last4: &'static str,
    /// The count of a limit that cuts nothing but stops the planner from moving anything into its query.
    /// Without one, `OFFSET 0` does that.
    pub fence: Option<&'static str>,
    /// Decides which filtered tables need the fence.
    pub planner: Planner,
    /// A literal that does not fit its column fails before any row is read, or not at all.
    pub checks_literals_first: bool,
}

/// How early the planner may evaluate an expression, which decides when a filtered table needs a fence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Planner {
    /// A condition runs only on the tables that it names, and the select list after all conditions.
    KeepsConditions,
    /// A condition may be copied to another table along an equality.
    MovesConditions,
    /// Any expression may run on any row that is read.
    MovesAnything,
}
