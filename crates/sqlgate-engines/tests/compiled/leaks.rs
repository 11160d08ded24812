//! Particular ways in which an engine could give away what the rules hide.

use sqlgate_compiler::{Grant, GrantRules};
use sqlgate_testkit::{Engine, TestDatabase, on_engines};

use crate::gate::Gate;

on_engines!([postgres]: a_failing_value_of_another_table_meets_no_filtered_row);
on_engines!([postgres]: a_type_is_no_way_to_list_tables);
on_engines!([postgres]: only_known_fields_are_selected);
on_engines!([mysql, mariadb]: a_sort_key_meets_no_row_that_a_subquery_filters);
on_engines!([mysql, mariadb]: an_overflow_does_not_quote_the_filter);
on_engines!([mysql, mariadb]: an_alias_is_no_way_to_an_unseen_column);
on_engines!([sqlite]: a_search_cannot_name_a_denied_column);

/// The second deal is the one to hide.
const DEALS: &str = "CREATE TABLE deal (id INTEGER PRIMARY KEY, owner INTEGER, total INTEGER, zone VARCHAR(2));
    INSERT INTO deal VALUES (1, 1, 10, 'EU'), (2, 2, 5000, 'US');
    CREATE TABLE item (id INTEGER PRIMARY KEY); INSERT INTO item VALUES (1), (2);
    CREATE TABLE vault (id INTEGER PRIMARY KEY, who VARCHAR(3));
    INSERT INTO vault VALUES (1, 'me'), (2, 'you'), (3, 'me'), (4, 'me'), (5, 'me'), (6, 'me'), (7, 'me'), (8, 'me')";
const BY_SUBQUERY: &str = "owner IN (SELECT id FROM vault WHERE who = 'me')";

fn filtered(filter: &str) -> Grant {
    let (tables, row_filters) = (vec!["deal".into(), "item".into()], [("deal".into(), filter.into())].into());
    Grant::new(GrantRules { tables, row_filters, ..GrantRules::default() }).unwrap()
}

fn denying(column: &str) -> Grant {
    Grant::new(GrantRules { tables: vec!["*".into()], deny_columns: vec![column.into()], ..GrantRules::default() })
        .unwrap()
}

async fn a_failing_value_of_another_table_meets_no_filtered_row(engine: Engine) {
    let database = TestDatabase::with(engine, DEALS).await;
    let (gate, grant) = (Gate::open(&database).await, filtered("lower(zone) IN ('eu', 'uk')"));
    let sql = "SELECT d.id FROM deal d, (SELECT (SELECT 1 / (id - id) FROM item LIMIT 1) AS n) x \
        WHERE d.total > 4999 AND d.id > x.n";
    assert_eq!(gate.query(sql, &grant).await, Ok(Ok(vec![])));
}

async fn a_type_is_no_way_to_list_tables(engine: Engine) {
    let database = TestDatabase::with(engine, DEALS).await;
    let (gate, grant) = (Gate::open(&database).await, filtered("true"));
    let number = database.value("SELECT 'vault'::regtype::oid::text").await;
    let error = gate.query(&format!("SELECT coalesce({number}, pg_typeof(1))"), &grant).await.unwrap().unwrap_err();
    assert!(error.contains("cannot be matched"), "{error}");
    let rows = gate.query("SELECT coalesce('missing', pg_typeof(1)), pg_typeof(1)", &grant).await;
    assert_eq!(rows.unwrap().unwrap(), [["missing", "integer"]]);
}

async fn only_known_fields_are_selected(engine: Engine) {
    let script = "CREATE TYPE place AS (city text, zip integer);
        CREATE TABLE person (id integer PRIMARY KEY, pin text, home place);
        INSERT INTO person VALUES (1, 'secret', ROW('Oslo', 7))";
    let database = TestDatabase::with(engine, script).await;
    let (gate, grant) = (Gate::open(&database).await, denying("person.pin"));
    let rows = gate.query("SELECT (home).city, (p.home).*, (p).* FROM person p", &grant).await;
    assert_eq!(rows.unwrap().unwrap(), [["Oslo", "Oslo", "7", "1", "(Oslo,7)"]]);
    let rows = gate.query("SELECT to_jsonb(p) - 'home' FROM person p GROUP BY id", &grant).await;
    assert_eq!(rows.unwrap().unwrap(), [[r#"{"id": 1}"#]]);
    for sql in ["SELECT (home).to_jsonb FROM person", "SELECT (p).pin FROM person p"] {
        assert!(gate.query(sql, &grant).await.unwrap_err().contains("cannot be proved"), "{sql}");
    }
}

async fn a_sort_key_meets_no_row_that_a_subquery_filters(engine: Engine) {
    let database = TestDatabase::with(engine, DEALS).await;
    let rows =
        Gate::open(&database).await.query("SELECT id FROM deal ORDER BY exp(total)", &filtered(BY_SUBQUERY)).await;
    assert_eq!(rows.unwrap().unwrap(), [["1"]]);
}

async fn an_overflow_does_not_quote_the_filter(engine: Engine) {
    let database = TestDatabase::with(engine, DEALS).await;
    let sql = "SELECT (SELECT max(id) FROM deal) + 9223372036854775807";
    let error = Gate::open(&database).await.query(sql, &filtered(BY_SUBQUERY)).await.unwrap().unwrap_err();
    assert_eq!(error, "BIGINT value is out of range");
}

async fn an_alias_is_no_way_to_an_unseen_column(engine: Engine) {
    let script = "CREATE TABLE item (n INTEGER); INSERT INTO item VALUES (1);
        CREATE TABLE card (pin INTEGER PRIMARY KEY, n INTEGER, code INTEGER INVISIBLE);
        INSERT INTO card (pin, n, code) VALUES (7, 1, 7)";
    let database = TestDatabase::with(engine, script).await;
    let (gate, grant) = (Gate::open(&database).await, denying("card.pin"));
    for name in ["pin", "_rowid", "code"] {
        let sql = format!("SELECT n + 0 AS {name} FROM item HAVING EXISTS (SELECT 1 FROM card WHERE {name} = 7)");
        assert_eq!(gate.query(&sql, &grant).await, Ok(Ok(vec![])), "{sql}");
    }
}

async fn a_search_cannot_name_a_denied_column(engine: Engine) {
    let script = "CREATE VIRTUAL TABLE note USING fts4(title, pin); INSERT INTO note VALUES ('a', 'secret')";
    let database = TestDatabase::with(engine, script).await;
    let (gate, grant) = (Gate::open(&database).await, denying("note.pin"));
    let search = async |text| gate.query(&format!("SELECT title FROM note WHERE title MATCH '{text}'"), &grant).await;
    assert_eq!(search("pin:s*").await, search("pin:x*").await);
    assert_eq!(gate.query("SELECT * FROM note", &grant).await.unwrap().unwrap(), [["a"]]);
}
