//! Every command that a write can lead to, for the cases of `DIALECT.writes.txt`.

use sqlgate_compiler::dialect::SQLSERVER;
use sqlgate_compiler::write::{BatchOptions, KeyedQuery, NewKeys, Reading, RowValues, Rows, WriteKind, compile_batch};
use sqlgate_compiler::{Command, Diagnostic, Dialect, Grant, GrantRules, Options, Value};

use crate::{case_file, cases, fixture};

/// The commands for two rows, in the order in which they would be used.
fn commands(sql: &str, dialect: &'static Dialect) -> Result<Vec<Command>, Diagnostic> {
    let row_filters = [("staff".into(), "boss = 1 OR boss IS NULL".into())].into();
    let grant = Grant::new(GrantRules { write_tables: vec!["*".into()], row_filters, ..case_file::rules() })?;
    let snapshot = fixture::for_writes(dialect);
    let options = Options { snapshot: Some(&snapshot), row_cap: Some(100), ..Options::new(dialect, &grant) };
    let mut all = Vec::from_iter(compile_batch(sql, &options, BatchOptions::default())?.clock);
    let type_name = if *dialect == SQLSERVER { "datetime" } else { "date" }.into();
    let clock = vec![Reading { value: Value::Text("2024-07-01 00:30:00".into()), type_name }; all.len()];
    let batch = compile_batch(sql, &options, BatchOptions { clock: &clock, ..BatchOptions::default() })?;
    let values = [1, 2].map(|n| vec![Value::Integer(n); 9]);
    for statement in &batch.statements {
        let target = &batch.targets[statement.target];
        let keys = [0, 1].map(|row| &values[row][..target.key.len()]);
        let rows =
            [0, 1].map(|row| RowValues { key: keys[row], values: vec![Some(&values[row][0]); target.columns.len()] });
        let keyed = |query: &KeyedQuery| query.commands(&keys).collect::<Vec<_>>();
        match &statement.rows {
            Rows::Selected(selection) => {
                all.extend([selection.query.clone()].into_iter().chain(keyed(&target.sql.lock())))
            }
            Rows::Listed(listing) => all.extend(listing.preview.iter().chain(&listing.commit).cloned()),
        }
        all.extend(target.links.iter().flat_map(|link| keyed(link.locking_query.as_ref().unwrap_or(&link.query))));
        let changes = match target.kind {
            WriteKind::Insert => target.sql.insert(&rows),
            WriteKind::Update => target.sql.update(&rows),
            WriteKind::Delete => target.sql.delete(&keys),
        };
        all.extend(changes.into_iter().map(|confined| confined.command));
        if let NewKeys::Queried(query, _) = target.sql.new_keys() {
            all.push(query.clone());
        }
        all.extend(target.within_filter.iter().chain(&statement.returning).flat_map(keyed));
    }
    all.dedup_by(|a, b| a.sql() == b.sql());
    Ok(all)
}

#[test]
fn commands_are_as_recorded() {
    cases::run(".writes", |sql, dialect| match commands(sql, dialect) {
        Ok(commands) => commands.iter().map(|command| format!("=> {}", command.sql())).collect::<Vec<_>>().join("\n"),
        Err(error) => cases::refusal(&error),
    });
}

#[test]
#[ignore = "needs .NET"]
fn microsofts_parser_reads_each_command_as_the_one_statement_meant() {
    let cases = case_file::read("sqlserver.writes").into_iter().filter(|(_, expected)| expected.is_some());
    let commands: Vec<_> = cases.flat_map(|(sql, _)| commands(&sql, &SQLSERVER).unwrap_or_default()).collect();
    let kind = |sql: &str| match &sql[..6] {
        "INSERT" => &["InsertStatement"][..],
        "UPDATE" => &["UpdateStatement"],
        "DELETE" => &["DeleteStatement"],
        _ => &["SelectStatement"],
    };
    assert!(commands.len() > 30);
    sqlgate_scriptdom::assert_statements(&commands.iter().map(|one| (one.sql(), kind(one.sql()))).collect::<Vec<_>>());
}

#[test]
fn no_command_passes_an_engines_limits() {
    let grant = Grant::new(GrantRules { write_tables: vec!["*".into()], ..case_file::rules() }).unwrap();
    let values: Vec<_> = (0..10_000).map(|n| [Value::Integer(n), Value::Integer(-n)]).collect();
    let rows: Vec<_> =
        values.iter().map(|pair| RowValues { key: pair, values: pair.iter().map(Some).collect() }).collect();
    for dialect in sqlgate_compiler::dialect::ALL {
        let snapshot = fixture::for_writes(dialect);
        let options = Options { snapshot: Some(&snapshot), ..Options::new(dialect, &grant) };
        let batch =
            compile_batch("UPDATE sale SET qty = 1, staff_id = 2 WHERE id > 0", &options, BatchOptions::default());
        let sql = &batch.unwrap().targets.remove(0).sql;
        for commands in
            [sql.update(&rows), sql.insert(&rows), sql.delete(&rows.iter().map(|row| row.key).collect::<Vec<_>>())]
        {
            assert_eq!(commands.iter().map(|confined| confined.rows).sum::<usize>(), rows.len());
            let fits = |confined: &sqlgate_compiler::write::Confined| {
                confined.rows <= 1000 && confined.command.parameters().len() <= dialect.writes.parameters
            };
            assert!(commands.iter().all(fits), "{dialect:?}");
        }
    }
}
