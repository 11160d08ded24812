//! Reads and edits a key's rules table by table. The compiler decides what each rule matches, so what is shown is
//! what the key gets.

use serde::{Deserialize, Serialize};
use sqlgate_compiler::schema::{Column, Table};
use sqlgate_compiler::{Grant, GrantRules, Visibility};

use super::catalog::quoted;
use super::{AdminError, Catalog, Result};

const EVERY_TABLE: &str = "*";

/// What a key may do with a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// It does not exist for the key.
    None,
    /// It may be read.
    Read,
    /// It may be read, and written with approval.
    Write,
}

/// A key's rules over one database's tables.
pub struct Picker<'c> {
    catalog: &'c Catalog,
    grant: Grant,
    /// The same less the tables that it names.
    wildcards: Grant,
}

impl<'c> Picker<'c> {
    /// Fails if a rule is malformed.
    pub fn new(catalog: &'c Catalog, rules: GrantRules) -> Result<Self> {
        let open = |rules| Grant::new(rules).map_err(|fault| AdminError::invalid("tables", fault.message.clone()));
        let mut wildcards = rules.clone();
        wildcards.tables.retain(|rule| is_wildcard(rule));
        wildcards.write_tables.retain(|rule| is_wildcard(rule));
        Ok(Self { catalog, grant: open(rules)?, wildcards: open(wildcards)? })
    }

    /// The tables.
    pub fn catalog(&self) -> &'c Catalog {
        self.catalog
    }

    /// The rules as they now stand.
    pub fn rules(&self) -> &GrantRules {
        self.grant.rules()
    }

    /// Whether it reads every table, those made later included.
    pub fn reads_all(&self) -> bool {
        self.rules().tables.iter().any(|rule| rule == EVERY_TABLE)
    }

    /// Whether a wildcard gives tables to write.
    pub fn writes_by_wildcard(&self) -> bool {
        self.rules().write_tables.iter().any(|rule| is_wildcard(rule))
    }

    /// What the key may do with `table`.
    pub fn access(&self, table: &Table) -> Access {
        self.access_under(&self.grant, table)
    }

    /// The access to `table` that a wildcard gives, and that [`Picker::set_access`] cannot take away.
    pub fn least_access(&self, table: &Table) -> Access {
        self.access_under(&self.wildcards, table)
    }

    /// Whether a column or row rule applies to `table`.
    pub fn restricts(&self, table: &Table) -> bool {
        self.grant.restricts(table, self.catalog.snapshot())
    }

    /// Whether `table` shows the rows of a restricted table, as a view may.
    pub fn bypasses_rules(&self, table: &Table) -> bool {
        self.grant.bypasses_rules(table, self.catalog.snapshot())
    }

    /// How the key sees a column.
    pub fn visibility(&self, table: &Table, column: &Column) -> Visibility {
        self.grant.visibility(table, column, self.catalog.snapshot())
    }

    /// The condition on the rows of `table`, or nothing.
    pub fn filter(&self, table: &Table) -> String {
        match self.grant.row_filters(table, self.catalog.snapshot()).collect::<Vec<_>>().as_slice() {
            [only] => (*only).into(),
            several => several.iter().map(|filter| format!("({filter}\n)")).collect::<Vec<_>>().join(" AND "),
        }
    }

    /// Adds or removes the wildcard.
    pub fn set_reads_all(&mut self, all: bool) -> Result<()> {
        self.edit(|rules| {
            rules.tables.retain(|rule| rule != EVERY_TABLE);
            rules.tables.extend(all.then(|| EVERY_TABLE.into()));
        })
    }

    /// Replaces the rules that name `table`.
    pub fn set_access(&mut self, table: &Table, access: Access) -> Result<()> {
        let (name, snapshot) = (self.name(table, None)?, self.catalog.snapshot());
        let names_it = |rule: &String| {
            let rules = GrantRules { tables: vec![rule.clone()], ..GrantRules::default() };
            !is_wildcard(rule) && Grant::new(rules).is_ok_and(|grant| grant.may_read(table, snapshot))
        };
        self.edit(|rules| {
            for (list, least) in [(&mut rules.tables, Access::Read), (&mut rules.write_tables, Access::Write)] {
                list.retain(|rule| !names_it(rule));
                list.extend((access >= least).then(|| name.clone()));
            }
        })
    }

    /// Replaces the rules that name a column.
    pub fn set_visibility(&mut self, table: &Table, column: &Column, visibility: Visibility) -> Result<()> {
        let (name, snapshot) = (self.name(table, Some(column))?, self.catalog.snapshot());
        let names_it = |rule: &String| {
            let rules = GrantRules { deny_columns: vec![rule.clone()], ..GrantRules::default() };
            Grant::new(rules).is_ok_and(|grant| grant.visibility(table, column, snapshot) == Visibility::Denied)
        };
        self.edit(|rules| {
            rules.deny_columns.retain(|rule| !names_it(rule));
            rules.mask_columns.retain(|rule, _| !names_it(rule));
            match visibility {
                Visibility::Visible => {}
                Visibility::Masked(mask) => drop(rules.mask_columns.insert(name, mask)),
                Visibility::Denied => rules.deny_columns.push(name),
            }
        })
    }

    /// Replaces the filters of `table`. An empty one leaves none.
    pub fn set_filter(&mut self, table: &Table, filter: &str) -> Result<()> {
        let (name, snapshot) = (self.name(table, None)?, self.catalog.snapshot());
        self.edit(|rules| {
            rules.row_filters.retain(|rule, filter| {
                let rules =
                    GrantRules { row_filters: [(rule.clone(), filter.clone())].into(), ..GrantRules::default() };
                !Grant::new(rules).is_ok_and(|grant| grant.restricts(table, snapshot))
            });
            rules.row_filters.extend((!filter.trim().is_empty()).then(|| (name, filter.trim().into())));
        })
    }

    fn edit(&mut self, change: impl FnOnce(&mut GrantRules)) -> Result<()> {
        let mut rules = self.rules().clone();
        change(&mut rules);
        *self = Self::new(self.catalog, rules)?;
        Ok(())
    }

    fn access_under(&self, grant: &Grant, table: &Table) -> Access {
        let snapshot = self.catalog.snapshot();
        match (grant.may_read(table, snapshot), grant.may_write(table, snapshot)) {
            (_, true) => Access::Write,
            (true, false) => Access::Read,
            (false, false) => Access::None,
        }
    }

    /// How a rule names a table or one of its columns.
    fn name(&self, table: &Table, column: Option<&Column>) -> Result<String> {
        let name = self.catalog.written(table) + &column.map(|it| format!(".{}", quoted(&it.name))).unwrap_or_default();
        if is_wildcard(&name) {
            return Err(AdminError::invalid("tables", "a name with * in it would be taken for a wildcard"));
        }
        Ok(name)
    }
}

fn is_wildcard(rule: &str) -> bool {
    rule.contains('*')
}
