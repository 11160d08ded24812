//! Finds the triggers whose work may outlive a rollback.
//!
//! Every name in a trigger's body is looked up, then every name in what was found, and so on. A table leads to its
//! triggers and to the tables that its cascades reach. The trigger is irreversible if anything on the way is.
//!
//! It may wrongly call a trigger irreversible, but never the opposite: a body that merely reads a MyISAM table on
//! MySQL, or has a variable of that name, counts as one that writes it.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use sqlgate_compiler::schema::{Table, TableName};

use crate::error::Result;

/// A name in a definition.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Reference {
    /// `None` if it may be in any schema.
    pub schema: Option<String>,
    pub name: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Usage {
    /// Any other occurrence. It may also be a keyword, a column or a variable.
    Mention,
    /// It is in the position of a called routine.
    Call,
    /// It is in the position of a table.
    Table,
}

impl Reference {
    /// Whether it may refer to this object. Letter case is ignored, since the server's settings decide if it matters.
    pub fn may_mean(&self, object: &TableName) -> bool {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        same(&self.name, &object.name) && self.schema.as_ref().is_none_or(|schema| same(schema, &object.schema))
    }
}

/// A table, view or routine, or one part of it, such as a trigger.
#[derive(Default)]
pub(crate) struct Definition {
    pub object: TableName,
    /// The trigger's name, if this is one on the table `object`.
    pub trigger: Option<String>,
    /// Its own work may outlive a rollback, or its body is not known.
    pub irreversible: bool,
    pub uses: Vec<Reference>,
}

/// An engine's definitions, seen through one connection.
#[async_trait]
pub(crate) trait Definitions: Send {
    /// The definitions of every object that `references` may refer to. It may return more.
    async fn definitions(&mut self, references: &[Reference]) -> Result<Vec<Definition>>;
}

/// Sets `irreversible` on each trigger of `tables`.
pub(crate) async fn mark_irreversible_triggers(from: &mut impl Definitions, tables: &mut [Table]) -> Result<()> {
    let of_table = |table: &Table| Reference {
        schema: Some(table.id.schema.clone()),
        name: table.id.name.clone(),
        usage: Usage::Mention,
    };
    let mut pending: Vec<_> = tables.iter().filter(|table| !table.triggers.is_empty()).map(of_table).collect();
    // For each reference that has been met, those whose definitions hold it.
    let mut users: BTreeMap<_, Vec<Reference>> = pending.iter().map(|table| (table.clone(), Vec::new())).collect();
    let mut irreversible = Vec::new();
    let mut triggers: BTreeMap<_, Vec<Definition>> = BTreeMap::new();
    while !pending.is_empty() {
        let references = std::mem::take(&mut pending);
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        references.iter().for_each(|it| by_name.entry(it.name.to_lowercase()).or_default().push(it));
        for definition in from.definitions(&references).await? {
            let named = by_name.get(&definition.object.name.to_lowercase()).into_iter().flatten();
            for &user in named.filter(|reference| reference.may_mean(&definition.object)) {
                irreversible.extend(definition.irreversible.then(|| user.clone()));
                for used in &definition.uses {
                    pending.extend((!users.contains_key(used)).then(|| used.clone()));
                    users.entry(used.clone()).or_default().push(user.clone());
                }
            }
            if let Some(name) = definition.trigger.clone() {
                triggers.entry((definition.object.clone(), name)).or_default().push(definition);
            }
        }
    }

    let irreversible = with_users(irreversible, &users);
    let leads_there = |it: &Definition| it.irreversible || it.uses.iter().any(|used| irreversible.contains(used));
    for table in tables {
        for trigger in &mut table.triggers {
            let found = triggers.get(&(table.id.clone(), trigger.name.clone()));
            trigger.irreversible = found.is_none_or(|definitions| definitions.iter().any(leads_there));
        }
    }
    Ok(())
}

/// `pending`, and whatever uses one of them, directly or not.
fn with_users(mut pending: Vec<Reference>, users: &BTreeMap<Reference, Vec<Reference>>) -> BTreeSet<Reference> {
    let mut reached = BTreeSet::new();
    while let Some(reference) = pending.pop() {
        if !reached.contains(&reference) {
            pending.extend(users.get(&reference).into_iter().flatten().cloned());
            reached.insert(reference);
        }
    }
    reached
}
