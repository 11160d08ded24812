//! What only Firebird has: character sets, blobs, parameters that take their neighbour's type, and its own encryption.

use serde_json::json;
use sqlgate_compiler::dialect::Version;
use sqlgate_compiler::{Family, Parameter, Type, Value};
use sqlgate_engines::{Caps, Class, Commit, Database, Error, Settings};
use sqlgate_testkit::{Engine, PATIENCE, on_engines};

use crate::support::{Fixture, exposed, lower};
use crate::transactions::{begun, insert, rename};

on_engines!([firebird]:
    the_engine_is_a_second_wall,
    text_comes_back_from_any_character_set_or_not_at_all,
    text_with_no_character_set_is_refused_until_the_url_names_one,
    text_with_no_character_set_is_read_compared_and_written_as_the_url_says,
    each_supported_character_set_agrees_with_the_server,
    long_blobs_are_read_whole_or_not_at_all,
    a_parameter_is_never_rounded_to_fit,
    a_result_can_be_wide,
    an_insert_returns_its_key_and_counts_no_trigger_s_rows,
    a_row_changed_since_the_snapshot_is_a_conflict,
    computed_columns_and_procedures_expose_their_tables,
    a_login_of_its_own_connects_with_and_without_encryption,
    the_types_of_version_4_are_exact_where_they_exist,
);

async fn the_engine_is_a_second_wall(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    fixture.raw.execute("CREATE FUNCTION probe RETURNS INTEGER AS BEGIN DELETE FROM item; RETURN 1; END").await;
    let command = fixture.compile("SELECT probe() FROM RDB$DATABASE").await;
    let alone = fixture.database.query(&command, Caps::NONE, PATIENCE).await.unwrap_err();
    let previewed = fixture.database.preview(PATIENCE).await.unwrap().query(&command, Caps::NONE).await.unwrap_err();
    assert_eq!([alone.message, previewed.message], ["The transaction is read-only"; 2]);
    assert_eq!(fixture.raw.value("SELECT count(*) FROM item").await, "3");
}

async fn text_comes_back_from_any_character_set_or_not_at_all(engine: Engine) {
    let script = "CREATE TABLE t (c CHAR(3) CHARACTER SET WIN1252, b BLOB SUB_TYPE TEXT CHARACTER SET WIN1252,
            o CHAR(3) CHARACTER SET OCTETS, n VARCHAR(3) CHARACTER SET NONE);
        INSERT INTO t VALUES ('€', '€é', x'ff', x'e9')";
    let fixture = Fixture::new(engine, script).await;
    assert_eq!(fixture.rows("SELECT c, b, o FROM t").await, json!([["€  ", "€é", "0xff0000"]]));
    assert!(fixture.error("SELECT n FROM t").await.hint.is_some_and(|hint| hint.contains("charset=")));
    assert_eq!(fixture.rows("SELECT CAST(n AS VARCHAR(3) CHARACTER SET WIN1252) FROM t").await, json!([["é"]]));
    assert_eq!(fixture.database.statistics().opened, 1);
}

/// The rows hold Malmö in Windows-1252, and two bytes that happen to be UTF-8 too.
const TOWNS: &str = "CREATE TABLE town (id INTEGER NOT NULL PRIMARY KEY, name VARCHAR(9) CHARACTER SET NONE,
        code CHAR(6) CHARACTER SET NONE, notes BLOB SUB_TYPE TEXT CHARACTER SET NONE, \"Län\" CHAR(6));
    INSERT INTO town VALUES (1, x'4d616c6df6', x'4d616c6df6', x'4d616c6df6', 'Skåne');
    INSERT INTO town (id, name) VALUES (2, x'c3a9');
    INSERT INTO town (id, name) VALUES (3, 'Lund')";

fn text(text: &str) -> Parameter {
    Parameter { value: Value::Text(text.into()), ty: Type::of(Family::Text) }
}

async fn text_with_no_character_set_is_refused_until_the_url_names_one(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    fixture.raw.execute(TOWNS).await;
    let needs_charset = |error: Error| error.hint.is_some_and(|hint| hint.contains("charset="));
    for sql in [
        "SELECT id FROM town WHERE name = 'Malmö'",
        "SELECT id FROM town WHERE notes NOT LIKE 'it''s \"%ö'",
        "SELECT name FROM town WHERE id = 2",
        "SELECT notes FROM town WHERE id = 1",
    ] {
        assert!(needs_charset(fixture.error(sql).await), "{sql}");
    }
    let command = fixture.compile_with("SELECT id FROM town WHERE code = {{p0}}", &[text("Malmö")]).await;
    assert!(needs_charset(fixture.database.query(&command, Caps::NONE, PATIENCE).await.unwrap_err()));
    let command = insert(&fixture, "town (id, name)", &[&[Value::Integer(4), Value::Text("Århus".into())]]).await;
    assert!(needs_charset(begun(&fixture).await.execute(&command, Caps::NONE).await.unwrap_err()));
    assert!(fixture.database.findings().await.unwrap().iter().any(|finding| finding.advice.contains("charset=")));

    assert_eq!(fixture.rows("SELECT name, \"Län\" FROM town WHERE name = 'Lund'").await, json!([["Lund", null]]));
    assert_eq!(fixture.rows("SELECT id FROM town WHERE \"Län\" = 'Skåne'").await, json!([[1]]));
}

async fn text_with_no_character_set_is_read_compared_and_written_as_the_url_says(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    fixture.raw.execute(TOWNS).await;
    fixture.reopen(|settings| settings.url += "?charset=win1252");
    let result = fixture.result("SELECT * FROM town WHERE name = 'Malmö' AND notes LIKE '%ö'").await;
    assert_eq!(result["rows"], json!([[1, "Malmö", "Malmö ", "Malmö", "Skåne "]]));
    assert_eq!(result["columns"][4]["name"], "Län");
    assert_eq!(fixture.rows("SELECT name FROM town WHERE id = 2").await, json!([["Ã©"]]));
    let sql = "SELECT id FROM town WHERE name = {{p0}} AND code = {{p0}} AND notes = {{p0}} AND \"Län\" = {{p1}}";
    assert_eq!(fixture.values(sql, &[text("Malmö"), text("Skåne")]).await.rows, [[Value::Integer(1)]]);
    assert!(fixture.error("SELECT CAST('Malmö' AS INTEGER) FROM town").await.message.contains("cannot be converted"));
    assert!(fixture.error("SELECT id FROM town WHERE name <> 'Łódź'").await.message.contains("WIN1252 lacks"));

    let row = [Value::Integer(4), Value::Text("Århus €".into()), Value::Text("Å".repeat(40_000))];
    let command = insert(&fixture, "town (id, name, notes)", &[&row]).await;
    let mut transaction = begun(&fixture).await;
    transaction.execute(&command, Caps::NONE).await.unwrap();
    assert_eq!(transaction.commit().await, Commit::Committed);
    let stored = "SELECT octet_length(notes) FROM town WHERE name = x'c5726875732080'";
    assert_eq!(fixture.raw.value(stored).await, "40000");
    assert!(fixture.values("SELECT id, name, notes FROM town WHERE id = 4", &[]).await.rows == [row]);

    let unknown = Settings::new(format!("{}?charset=NONE", fixture.raw.url()));
    assert_eq!(Database::new(&unknown).unwrap_err().class, Class::Settings);
}

async fn each_supported_character_set_agrees_with_the_server(engine: Engine) {
    let mut fixture =
        Fixture::new(engine, "CREATE TABLE t (labelled CHAR(9), unlabelled VARCHAR(20) CHARACTER SET NONE)").await;
    let samples = "UTF8=é日😀 ISO8859_1=éÿ ISO8859_2=Łź ISO8859_3=ĉħ ISO8859_4=āķ ISO8859_5=Жя ISO8859_13=ėū WIN1250=Łś \
        WIN1251=Жя WIN1252=€œ WIN1253=Ωά WIN1254=ğİ WIN1255=שם WIN1256=عم WIN1257=ėū WIN1258=đơ DOS866=Жя KOI8R=Жя \
        SJIS_0208=表示 KSC_5601=한국 BIG_5=許功 GBK=中文";
    for (charset, sample) in samples.split(' ').filter_map(|pair| pair.split_once('=')) {
        let bytes = format!("CAST('{sample}' AS VARCHAR(9) CHARACTER SET {charset})");
        fixture.raw.execute(&format!("DELETE FROM t;\nINSERT INTO t VALUES ('{sample}', {bytes})")).await;
        fixture.reopen(|settings| settings.url += &format!("?charset={charset}"));
        let sql = format!("SELECT * FROM t WHERE unlabelled = '{sample}' AND labelled = {{{{p0}}}}");
        let expected = [format!("{sample:9}"), sample.to_owned()].map(Value::Text);
        assert_eq!(fixture.values(&sql, &[text(sample)]).await.rows, [expected], "{charset}");
    }
}

async fn long_blobs_are_read_whole_or_not_at_all(engine: Engine) {
    let script = "CREATE TABLE t (b BLOB SUB_TYPE TEXT);
        INSERT INTO t VALUES (LPAD(CAST('' AS BLOB SUB_TYPE TEXT), 100000, 'é€'))";
    let (fixture, text) = (Fixture::new(engine, script).await, Value::Text("é€".repeat(50_000)));
    assert!(fixture.values("SELECT b FROM t", &[]).await.rows == [[text.clone()]]);
    let capped = fixture.capped("SELECT b FROM t", Caps { bytes: 500, ..Caps::NONE }).await;
    assert_eq!(capped.unwrap_err().class, Class::RowTooLarge);
    let parameter = Parameter { value: text, ty: fixture.table("t").await.columns[0].ty };
    assert_eq!(
        fixture.values("SELECT count(*) FROM t WHERE b = {{p0}}", &[parameter]).await.rows,
        [[Value::Integer(1)]]
    );
}

/// To Firebird, `id = ?` with 1.4 is true of 1.
async fn a_parameter_is_never_rounded_to_fit(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let parameter = Parameter { value: Value::Decimal("1.4".into()), ty: Type::of(Family::Decimal) };
    let command = fixture.compile_with("SELECT id FROM item WHERE id = {{p0}}", &[parameter]).await;
    match fixture.database.query(&command, Caps::NONE, PATIENCE).await {
        Ok(rows) => assert_eq!(rows.row_count, 0),
        Err(error) => assert!(error.message.contains("decimal places"), "{error:?}"),
    }
}

/// Its description is longer than the buffer that is offered first.
async fn a_result_can_be_wide(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let items: Vec<_> = (0..1200).map(|n| format!("{} AS c{n:030}", if n % 7 == 0 { "NULL" } else { "id" })).collect();
    let row = fixture.values(&format!("SELECT {} FROM item WHERE id = 2", items.join(", ")), &[]).await.rows.remove(0);
    assert_eq!(row, Vec::from_iter((0..1200).map(|n| if n % 7 == 0 { Value::Null } else { Value::Integer(2) })));
}

async fn computed_columns_and_procedures_expose_their_tables(engine: Engine) {
    let script = "CREATE TABLE vault (secret INTEGER);
        CREATE TABLE t (id INTEGER GENERATED BY DEFAULT AS IDENTITY, peek COMPUTED BY ((SELECT max(secret) FROM vault)),
            n INTEGER CHECK (n > 0), list INTEGER[3]);
        CREATE PROCEDURE p RETURNS (n INTEGER) AS BEGIN FOR SELECT secret FROM vault INTO n DO SUSPEND; END;
        CREATE VIEW v AS SELECT n FROM p;
        CREATE TRIGGER two BEFORE INSERT OR DELETE ON t AS BEGIN END;
        CREATE TRIGGER off INACTIVE BEFORE UPDATE ON t AS BEGIN END";
    let fixture = Fixture::new(engine, script).await;
    let (table, view) = (fixture.table("t").await, fixture.table("v").await);
    assert_eq!([exposed(&table), exposed(&view)], [["vault"]; 2]);
    assert!(table.columns[0].identity && table.columns[1].generated && table.columns[3].ty.family == Family::Array);
    let [trigger] = table.triggers.try_into().unwrap();
    assert_eq!(
        (lower([&trigger.name]), [trigger.on_insert, trigger.on_update, trigger.on_delete]),
        (vec!["two".into()], [true, false, true])
    );
    assert!(fixture.table("rdb$relations").await.system);
    assert_eq!(fixture.database.describe(&[crate::support::lookup(&"é".repeat(200))]).await.unwrap(), []);
}

async fn a_login_of_its_own_connects_with_and_without_encryption(engine: Engine) {
    let mut fixture = Fixture::sample(engine).await;
    let (name, password) = (fixture.raw.name().to_owned(), "k@y#1/:%? é");
    let script = format!(
        "CREATE USER {name} PASSWORD '{password}';\nCREATE ROLE reader;
        GRANT SELECT ON item TO reader;\nGRANT reader TO {name}"
    );
    fixture.raw.execute(&script).await;
    let url = fixture.raw.url().replacen("SYSDBA", &name, 1);
    for mode in ["disable", "prefer", "require"] {
        let url = format!("{url}?role=reader&sslmode={mode}");
        fixture.reopen(|settings| (settings.url, settings.password) = (url, Some(password.into())));
        assert_eq!(fixture.rows("SELECT count(*) FROM item").await, json!([[3]]), "{mode}");
    }
    assert!(fixture.error("SELECT n FROM digit").await.message.contains("lacks the SELECT privilege"));
    let [note] = fixture.database.findings().await.unwrap().try_into().unwrap();
    assert!(note.advice.contains("TempDirectories"), "{note:?}");
    assert_eq!(Database::new(&Settings::new(format!("{url}?sslmode=verify-full"))).unwrap_err().class, Class::Settings);
}

async fn the_types_of_version_4_are_exact_where_they_exist(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let script = "CREATE TABLE t (i INT128, n NUMERIC(38,4), d DECFLOAT,
            z TIMESTAMP WITH TIME ZONE, t TIME WITH TIME ZONE);
        INSERT INTO t VALUES (-170141183460469231731687303715884105727, -0.05, '1.50',
            '2024-07-01 00:30:00.12 Asia/Tokyo', '00:30:00 -03:30')";
    let created = fixture.raw.try_query(script).await;
    assert_eq!(
        created.is_ok(),
        fixture.database.server().await.unwrap().version >= Some(Version(4, 0, 0)),
        "{created:?}"
    );
    if created.is_err() {
        return;
    }
    let expected = [
        "-170141183460469231731687303715884105727",
        "-0.0500",
        "1.50",
        "2024-07-01 00:30:00.12+09:00",
        "00:30:00-03:30",
    ];
    assert_eq!(fixture.rows("SELECT * FROM t").await, json!([expected]));
    let values = fixture.values("SELECT * FROM t", &[]).await.rows.remove(0);
    let parameters: Vec<_> = values
        .into_iter()
        .zip(fixture.table("t").await.columns)
        .map(|(value, column)| Parameter { value, ty: column.ty })
        .collect();
    let sql = "SELECT 1 FROM t WHERE i = {{p0}} AND n = {{p1}} AND d = {{p2}} AND z = {{p3}} AND t.t = {{p4}}";
    assert_eq!(fixture.values(sql, &parameters).await.rows.len(), 1);
}

async fn an_insert_returns_its_key_and_counts_no_trigger_s_rows(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let script = "CREATE TABLE note (id INTEGER GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY, n NUMERIC(18,4) UNIQUE,
            t BLOB SUB_TYPE TEXT CHARACTER SET WIN1252, b BLOB, short BLOB);
        CREATE TRIGGER noted AFTER INSERT ON note AS BEGIN DELETE FROM digit; END";
    fixture.raw.execute(script).await;
    let row = [
        Value::Decimal("922337203685477.5807".into()),
        Value::Text("é€".repeat(20_000)),
        Value::Binary([0, 0xff, 0x80].repeat(30_000)),
        Value::Binary(vec![0xff, 0]),
    ];
    let command = insert(&fixture, "note (n, t, b, short)", &[&row]).await;
    let mut transaction = begun(&fixture).await;
    let executed = transaction.execute(&command, Caps::NONE).await.unwrap();
    assert_eq!((executed.matched, executed.returned.rows), (1, vec![vec![Value::Integer(1)]]));
    assert_eq!(transaction.commit().await, Commit::Committed);
    assert!(fixture.values("SELECT n, t, b, short FROM note", &[]).await.rows == [row]);
    assert_eq!(fixture.raw.value("SELECT octet_length(t) FROM note").await, "40000");

    let error = begun(&fixture).await.execute(&command, Caps::NONE).await.unwrap_err();
    assert!(error.class == Class::Constraint && !error.message.contains("5807"), "{error:?}");
}

async fn a_row_changed_since_the_snapshot_is_a_conflict(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let (mut transaction, command) = (begun(&fixture).await, rename(&fixture, &[2], "late").await);
    fixture.raw.execute("UPDATE item SET name = 'early' WHERE id = 2").await;
    assert_eq!(transaction.execute(&command, Caps::NONE).await.unwrap_err().class, Class::Conflict);
}
