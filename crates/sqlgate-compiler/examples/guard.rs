//! The compiler alone, with no database and no runtime: it checks a query against a grant and renders it anew.
//!
//! Run it as `cargo run -p sqlgate-compiler --example guard -- "SELECT * FROM staff"`.

use std::process::ExitCode;

use sqlgate_compiler::dialect::POSTGRES;
use sqlgate_compiler::schema::{Column, Server, Table, TableName};
use sqlgate_compiler::{Diagnostic, Family, Grant, GrantRules, Options, Snapshot, Type, compile};

/// A real one is deserialized from what `sqlgate schema URL` prints.
fn snapshot() -> Snapshot {
    let columns = [("name", Family::Text), ("region", Family::Text), ("salary", Family::Integer)];
    let columns = columns.map(|(name, family)| Column { name: name.into(), ty: Type::of(family), ..Column::default() });
    let staff = Table { id: TableName::new("public", "staff"), columns: columns.into(), ..Table::default() };
    Snapshot::new(Server { default_schema: "public".into(), ..Server::default() }, [staff])
}

/// The text that is safe to run in place of `sql`.
fn guard(sql: &str) -> Result<String, Diagnostic> {
    let grant = Grant::new(GrantRules {
        tables: vec!["staff".into()],
        deny_columns: vec!["staff.salary".into()],
        row_filters: [("staff".into(), "region = 'EU'".into())].into(),
        ..GrantRules::default()
    })?;
    let snapshot = snapshot();
    let options = Options { snapshot: Some(&snapshot), row_cap: Some(100), ..Options::new(&POSTGRES, &grant) };
    Ok(compile(sql, &options)?.command.sql().into())
}

fn main() -> ExitCode {
    match guard(&std::env::args().nth(1).unwrap_or_default()) {
        Ok(sql) => {
            println!("{sql}");
            ExitCode::SUCCESS
        }
        Err(refusal) => {
            eprintln!("{}: {}", refusal.code, refusal.message);
            ExitCode::FAILURE
        }
    }
}

#[test]
fn the_grant_shapes_or_refuses_each_query() {
    let sql = guard("SELECT * FROM staff").unwrap();
    assert!(sql.contains("'EU'") && sql.ends_with("LIMIT 101") && !sql.contains("salary"), "{sql}");
    assert_eq!(guard("SELECT salary FROM staff").unwrap_err().code, "binding.unknown_column");
    assert_eq!(guard("DROP TABLE staff").unwrap_err().code, "syntax.ddl");
}
