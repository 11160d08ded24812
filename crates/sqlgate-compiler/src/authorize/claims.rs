//! `{{claims.NAME}}` in a row filter. The values belong to the grant, so no argument of a statement can stand in for one.

use super::Grant;
use crate::Argument;
use crate::diagnostic::Diagnostic;

/// What the name of a claim's [`Argument`] starts with.
pub const CLAIM_PREFIX: &str = "claims.";

impl Grant {
    /// This grant for one person. A table whose filter uses a claim that is not among these is refused.
    #[must_use]
    pub fn with_claims(mut self, claims: Vec<Argument>) -> Grant {
        self.claims = claims;
        self
    }

    /// The `NAME` of each `{{claims.NAME}}` in the text of the row filters, once.
    pub fn claim_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.rules().row_filters.values().flat_map(|filter| names_in(filter)).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The refusal of a table with this filter, if it uses a claim that the grant lacks.
    pub(crate) fn missing_claim(&self, filter: &str) -> Option<Diagnostic> {
        let given = |name: &&str| self.claims.iter().any(|claim| claim.name.strip_prefix(CLAIM_PREFIX) == Some(name));
        let name = names_in(filter).find(|name| !given(name))?;
        let message = format!("A table here is filtered by the claim {name}, and the caller has no usable one");
        Some(Diagnostic::new("policy.missing_claim", message).hint("Sign in through OAuth, or ask an administrator."))
    }
}

fn names_in(filter: &str) -> impl Iterator<Item = &str> {
    filter.split("{{").skip(1).filter_map(|rest| rest.split_once("}}")?.0.trim().strip_prefix(CLAIM_PREFIX))
}
