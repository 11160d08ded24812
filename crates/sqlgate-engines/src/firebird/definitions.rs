//! What Firebird's triggers, routines and tables use, and which of them do work that outlives a rollback.

use std::collections::BTreeSet;

use async_trait::async_trait;
use sqlgate_compiler::schema::TableName;

use super::Session;
use crate::definitions::{Definition, Definitions, Name, Reference, Syntax, TokenKind, Usage, names, tokens};
use crate::dictionary::{self, Record};
use crate::error::Result;

/// Each gives an object's name, a trigger's name, whether it is external or has had its source removed, its source, and
/// a table that its cascades reach. Sources are read as bytes, since old ones are often not valid in their character set.
const STATEMENTS: [&str; 2] = [
    "SELECT TRIM(TRAILING FROM rdb$relation_name), TRIM(TRAILING FROM rdb$trigger_name),
       rdb$engine_name IS NOT NULL OR rdb$trigger_source IS NULL, CAST(rdb$trigger_source AS BLOB SUB_TYPE BINARY), NULL
     FROM rdb$triggers
     WHERE COALESCE(rdb$system_flag, 0) IN (0, 3) AND COALESCE(rdb$trigger_inactive, 0) = 0 AND {rdb$relation_name}
     UNION ALL SELECT TRIM(TRAILING FROM rdb$relation_name), NULL,
       rdb$external_file IS NOT NULL OR rdb$view_blr IS NOT NULL AND rdb$view_source IS NULL,
       CAST(rdb$view_source AS BLOB SUB_TYPE BINARY), NULL
     FROM rdb$relations WHERE {rdb$relation_name}
     UNION ALL SELECT TRIM(TRAILING FROM c.rdb$relation_name), NULL, FALSE,
       CAST(COALESCE(f.rdb$computed_source, f.rdb$validation_source) AS BLOB SUB_TYPE BINARY), NULL
     FROM rdb$relation_fields c JOIN rdb$fields f ON f.rdb$field_name = c.rdb$field_source
     WHERE COALESCE(f.rdb$computed_source, f.rdb$validation_source) IS NOT NULL AND {c.rdb$relation_name}
     UNION ALL SELECT TRIM(TRAILING FROM p.rdb$relation_name), NULL, FALSE, NULL, TRIM(TRAILING FROM c.rdb$relation_name)
     FROM rdb$relation_constraints p JOIN rdb$ref_constraints r ON r.rdb$const_name_uq = p.rdb$constraint_name
       JOIN rdb$relation_constraints c ON c.rdb$constraint_name = r.rdb$constraint_name
     WHERE (r.rdb$delete_rule NOT IN ('RESTRICT', 'NO ACTION') OR r.rdb$update_rule NOT IN ('RESTRICT', 'NO ACTION'))
       AND {p.rdb$relation_name}",
    "SELECT TRIM(TRAILING FROM rdb$procedure_name), NULL, rdb$engine_name IS NOT NULL OR rdb$procedure_source IS NULL,
       CAST(rdb$procedure_source AS BLOB SUB_TYPE BINARY)
     FROM rdb$procedures WHERE rdb$package_name IS NULL AND {rdb$procedure_name}
     UNION ALL SELECT TRIM(TRAILING FROM rdb$function_name), NULL,
       rdb$engine_name IS NOT NULL OR rdb$function_source IS NULL, CAST(rdb$function_source AS BLOB SUB_TYPE BINARY)
     FROM rdb$functions WHERE rdb$package_name IS NULL AND COALESCE(rdb$system_flag, 0) = 0 AND {rdb$function_name}
     UNION ALL SELECT TRIM(TRAILING FROM rdb$package_name), NULL, rdb$package_body_source IS NULL,
       CAST(rdb$package_body_source AS BLOB SUB_TYPE BINARY)
     FROM rdb$packages WHERE COALESCE(rdb$system_flag, 0) = 0 AND {rdb$package_name}",
];

/// `EXECUTE STATEMENT` runs text that is not known, perhaps on another server.
const IRREVERSIBLE_PHRASES: [[&str; 2]; 3] =
    [["autonomous", "transaction"], ["execute", "statement"], ["external", "name"]];

#[async_trait]
impl Definitions for Session {
    async fn definitions(&mut self, references: &[Reference]) -> Result<Vec<Definition>> {
        let wanted: BTreeSet<_> = references.iter().map(|reference| reference.name.as_str()).collect();
        let mut definitions = Vec::new();
        for statement in STATEMENTS {
            definitions
                .extend(dictionary::records_named(self, statement, wanted.clone()).await?.iter().map(definition));
        }
        Ok(definitions)
    }
}

fn definition(record: &Record) -> Definition {
    let tokens = tokens(&record.text(3), Syntax::Firebird);
    let has_phrase = |[first, second]: [&str; 2]| {
        tokens.array_windows().any(|[one, next]| one.is_any(&[first]) && next.is_any(&[second]))
    };
    // There are no schemas, so only the first part of a name can be a table, a routine or a package.
    let first_part = |name: &Name<'_>| match name.parts[0] {
        word if word.kind == TokenKind::Word => word.text.to_ascii_uppercase(),
        quoted => quoted.text.trim_end().to_owned(),
    };
    let used: BTreeSet<_> = names(&tokens).iter().map(first_part).chain(record.optional(4)).collect();
    Definition {
        object: TableName::new("", record.text(0)),
        trigger: record.optional(1),
        irreversible: record.flag(2) || IRREVERSIBLE_PHRASES.into_iter().any(has_phrase),
        uses: used.into_iter().map(|name| Reference { schema: None, name, usage: Usage::Mention }).collect(),
    }
}
