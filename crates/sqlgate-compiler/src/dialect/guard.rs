//! What masks and row filters need to know of an engine.

/// How masks are written on one engine, and how its planner is kept from a filtered row.
pub struct Guard {
    /// The masks of the text column `v`, in the dialect's own SQL.
    pub redact: &'static str,
    /// The mask that keeps an address's first character and its domain. It takes only one plain address of 8 to 254
    /// characters: a local part with no space or separator, then a domain of ASCII letters, digits, hyphens and dots.
    pub email: &'static str,
    /// The mask that keeps the last four characters, of a value that has at least eight besides its padding.
    pub last4: &'static str,
    /// A sort key for `v`, whatever its type and collation, on which different values do not tie.
    pub exact_sort_key: &'static str,
    /// The count of a limit that cuts nothing but stops the planner from moving anything into its query.
    /// Without one, `OFFSET 0` does that.
    pub fence: Option<&'static str>,
    /// Decides which filtered tables need the fence.
    pub planner: Planner,
    /// A sort carries the table's own fields, masked ones too, and breaks ties by them. Only a UNION makes new rows.
    pub sorts_by_source_fields: bool,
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
