//! The row and byte caps hold while fetching, with no LIMIT to help them.

use serde_json::json;
use sqlgate_engines::{Cap, Caps, Class};
use sqlgate_testkit::{Engine, PATIENCE, eventually, on_engines};

use crate::support::{Fixture, parsed};

on_engines!(all: rows_are_capped, bytes_are_capped, a_row_over_the_byte_cap_is_an_error, an_endless_result_is_cut);

async fn rows_are_capped(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let sql = "SELECT n FROM digit WHERE n = 7 UNION ALL SELECT n FROM digit WHERE n > 7 ORDER BY 1 DESC";
    let cut = parsed(&fixture.capped(sql, Caps { rows: 2, ..Caps::NONE }).await.unwrap());
    assert_eq!(cut["rows"], json!([[9], [8]]));
    assert_eq!(
        [&cut["rowCount"], &cut["truncated"], &cut["truncatedBy"]],
        [&json!(2), &json!(true), &json!("max_rows")]
    );

    let just_fits = fixture.capped(sql, Caps { rows: 3, ..Caps::NONE }).await.unwrap();
    assert_eq!((just_fits.row_count, just_fits.truncated), (3, None));
    assert_eq!(parsed(&just_fits).get("truncatedBy"), None);

    let command = fixture.compile(sql).await;
    let values = fixture.database.query_values(&command, Caps { rows: 0, ..Caps::NONE }, PATIENCE).await.unwrap();
    assert_eq!((values.columns.len(), values.rows.len(), values.truncated), (1, 0, Some(Cap::Rows)));
}

async fn bytes_are_capped(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let command = fixture.compile("SELECT a.n, b.n, name FROM digit a, digit b, item ORDER BY 1, 2, 3").await;
    let whole = parsed(&fixture.database.query(&command, Caps::NONE, PATIENCE).await.unwrap());
    for bytes in 1000..1014 {
        let cut = fixture.database.query(&command, Caps { bytes, ..Caps::NONE }, PATIENCE).await.unwrap();
        assert!((bytes - 40..=bytes).contains(&cut.json.len()), "{} bytes under a cap of {bytes}", cut.json.len());
        let (result, count) = (parsed(&cut), usize::try_from(cut.row_count).unwrap());
        assert_eq!(result["rows"].as_array().unwrap()[..], whole["rows"].as_array().unwrap()[..count]);
        assert_eq!((cut.truncated, &result["truncatedBy"]), (Some(Cap::Bytes), &json!("max_result_bytes")));
    }
}

async fn a_row_over_the_byte_cap_is_an_error(engine: Engine) {
    let long = "x".repeat(1900);
    let script = format!(
        "CREATE TABLE t (id INTEGER, s VARCHAR(2000));\nINSERT INTO t VALUES (1, 'a');\n\
         INSERT INTO t VALUES (2, '{long}');\nINSERT INTO t VALUES (3, 'c')"
    );
    let (fixture, caps) = (Fixture::new(engine, &script).await, Caps { bytes: 500, ..Caps::NONE });
    let error = fixture.capped("SELECT s FROM t WHERE id = 2", caps).await.unwrap_err();
    assert_eq!(error.class, Class::RowTooLarge);
    assert!(error.message.contains("500 bytes") && error.hint.is_some(), "{error:?}");

    // The result stops at it: a later row that would fit is not shown in its place.
    let cut = fixture.capped("SELECT s FROM t ORDER BY id", caps).await.unwrap();
    assert_eq!((&parsed(&cut)["rows"], cut.truncated), (&json!([["a"]]), Some(Cap::Bytes)));
    assert_eq!(fixture.rows("SELECT s FROM t WHERE id = 2").await, json!([[long]]));
}

async fn an_endless_result_is_cut(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    fixture.reopen(|settings| settings.pool_size = 1);
    let tables: Vec<_> = ('a'..='l').map(|alias| format!("digit {alias}")).collect();
    // With no limit at all, MySQL would build the whole join on disk before its first row.
    let limit = if engine == Engine::MySql { " LIMIT 999999999999" } else { "" };
    let sql = format!("SELECT a.n + 515151 FROM {}{limit}", tables.join(", "));
    let cut = fixture.capped(&sql, Caps { rows: 5, ..Caps::NONE }).await.unwrap();
    assert_eq!((cut.row_count, cut.truncated), (5, Some(Cap::Rows)));
    assert_eq!(fixture.rows("SELECT name FROM item WHERE id = 2").await, json!([["two"]]));
    if engine != Engine::Sqlite {
        eventually("the query is gone", async || fixture.raw.running("515151").await == 0).await;
    }
}
