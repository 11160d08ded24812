//! Discovery, with the same schema on every engine.

use sqlgate_compiler::Family;
use sqlgate_compiler::schema::{ReferentialAction, TableKind};
use sqlgate_engines::Severity;
use sqlgate_testkit::{Engine, on_engines};

use crate::support::{Fixture, exposed, lookup, lower};

on_engines!(all: tables_are_listed, tables_are_described, triggers_and_changes_are_seen);
on_engines!(servers: an_administrator_login_is_flagged);

const SCHEMA: &str = "
CREATE TABLE customer (id INTEGER NOT NULL PRIMARY KEY, email VARCHAR(40) NOT NULL UNIQUE, credit DECIMAL(9,2) DEFAULT 5);
CREATE TABLE line (pos INTEGER NOT NULL, customer_id INTEGER NOT NULL, PRIMARY KEY (customer_id, pos),
    FOREIGN KEY (customer_id) REFERENCES customer (id) ON DELETE CASCADE);
CREATE TABLE other (id INTEGER);
CREATE VIEW buyer AS SELECT c.id, c.email FROM customer c WHERE EXISTS (SELECT 1 FROM line l WHERE l.customer_id = c.id);
CREATE VIEW mailing AS SELECT email FROM buyer;
";

async fn tables_are_listed(engine: Engine) {
    let Fixture { database, raw: _raw } = &Fixture::new(engine, SCHEMA).await;
    let server = database.server().await.unwrap();
    assert!(server.version.is_some() && !server.version_text.is_empty(), "{server:?}");
    let schemas = database.schemas().await.unwrap();
    assert!(schemas.contains(&server.default_schema) || (schemas.is_empty() && engine == Engine::Firebird));

    let mut tables = database.tables().await.unwrap();
    tables.retain(|table| !table.system && table.id.schema == server.default_schema);
    assert_eq!(lower(tables.iter().map(|table| &table.id.name)), ["buyer", "customer", "line", "mailing", "other"]);
    let views: Vec<_> = tables.iter().map(|table| table.kind == TableKind::View).collect();
    assert_eq!(views, [true, false, false, true, false]);
    assert_eq!(exposed(&tables[3]), ["buyer", "customer", "line"]);

    let names = database.column_names().await.unwrap();
    let customer = names.iter().find(|names| names.table == tables[1].id).unwrap();
    assert_eq!(lower(&customer.columns), ["id", "email", "credit"]);
}

async fn tables_are_described(engine: Engine) {
    let fixture = Fixture::new(engine, SCHEMA).await;
    let lookups = ["CUSTOMER", "customer", "Line", "missing", "nowhere.line", "it's \"odd\" %_\\"].map(lookup);
    let mut tables = fixture.database.describe(&lookups).await.unwrap();
    tables.sort_by(|a, b| a.id.cmp(&b.id));
    let many: Vec<_> = (0..300).map(|n| lookup(&format!("missing{n}"))).chain(lookups).collect();
    let mut among_many = fixture.database.describe(&many).await.unwrap();
    among_many.sort_by(|a, b| a.id.cmp(&b.id));
    assert_eq!(among_many, tables);
    let [customer, line] = tables.try_into().unwrap();

    let [id, email, credit] = &customer.columns[..] else { panic!("{customer:?}") };
    assert_eq!([id.ty.family, email.ty.family, credit.ty.family], [Family::Integer, Family::Text, Family::Decimal]);
    assert_eq!((email.ty.size, credit.ty.size, credit.ty.scale), (Some(40), Some(9), Some(2)));
    assert_eq!([id.nullable, email.nullable, credit.nullable], [false, false, true]);
    assert!(email.type_name.contains("40") && credit.default.as_ref().is_some_and(|default| default.contains('5')));
    assert_eq!(lower(&customer.primary_key), ["id"]);
    assert_eq!(customer.unique_keys.iter().map(lower).collect::<Vec<_>>(), [["email"]]);
    assert_eq!((&customer.unwritable, customer.system), (&None, false));

    assert_eq!(lower(&line.primary_key), ["customer_id", "pos"]);
    let [key] = &line.foreign_keys[..] else { panic!("{line:?}") };
    assert_eq!((&key.table, &key.referenced_table), (&line.id, &customer.id));
    assert_eq!([lower(&key.columns), lower(&key.referenced_columns)], [["customer_id"], ["id"]]);
    assert_eq!((key.on_delete, key.on_update), (ReferentialAction::Cascade, ReferentialAction::None));
    assert_eq!(customer.referenced_by, line.foreign_keys);

    let view = fixture.table("mailing").await;
    assert_eq!(lower(view.columns.iter().map(|column| &column.name)), ["email"]);
    assert_eq!(exposed(&view), ["buyer", "customer", "line"]);
    assert!(view.kind == TableKind::View && view.unwritable.is_some());
}

async fn triggers_and_changes_are_seen(engine: Engine) {
    let fixture = Fixture::new(engine, SCHEMA).await;
    let create = |n: u8| {
        let insert = format!("INSERT INTO other VALUES ({n});");
        match engine {
            Engine::Postgres | Engine::PgBouncer => format!(
                "CREATE OR REPLACE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {insert} RETURN NULL; END';
                 CREATE TRIGGER noted AFTER UPDATE ON customer FOR EACH ROW EXECUTE FUNCTION note()"
            ),
            Engine::Firebird => format!("CREATE TRIGGER noted AFTER UPDATE ON customer AS BEGIN {insert} END"),
            Engine::SqlServer => format!("CREATE TRIGGER noted ON customer AFTER UPDATE AS BEGIN {insert} END"),
            _ => format!("CREATE TRIGGER noted AFTER UPDATE ON customer FOR EACH ROW BEGIN {insert} END"),
        }
    };
    assert_eq!(fixture.table("customer").await.triggers, []);
    fixture.raw.execute(&create(1)).await;
    let [first] = fixture.table("customer").await.triggers.try_into().unwrap();
    assert_eq!(first.name, engine.spelled("noted"));
    assert_eq!([first.on_insert, first.on_update, first.on_delete], [false, true, false]);

    let on = if engine.dialect() == Engine::Postgres.dialect() { " ON customer" } else { "" };
    fixture
        .raw
        .execute(&format!("DROP TRIGGER noted{on};\n{};\nALTER TABLE customer ADD extra INTEGER", create(2)))
        .await;
    let customer = fixture.table("customer").await;
    assert_ne!(customer.triggers[0].definition, first.definition);
    assert_eq!(customer.columns[3].name, engine.spelled("extra"));
}

async fn an_administrator_login_is_flagged(engine: Engine) {
    let fixture = Fixture::new(engine, "CREATE TABLE t (id INTEGER)").await;
    let findings = fixture.database.findings().await.unwrap();
    assert!(findings.iter().any(|finding| finding.severity == Severity::Warning && !finding.advice.is_empty()));
}
