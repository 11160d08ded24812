//! Every type comes back exact, and selects its own row again as a parameter.

use serde_json::{Value as Json, json};
use sqlgate_compiler::{Parameter, Value};
use sqlgate_engines::{Caps, ValueRows};
use sqlgate_testkit::{Engine, on_engines};

use crate::support::{Fixture, parsed};

on_engines!(all: every_type_is_exact, columns_keep_their_names_and_order, text_survives_json);

/// A column's type, a literal, and the JSON that it must give. A type that starts with `!` has no `=`.
type Case = (&'static str, &'static str, Json);

fn cases(engine: Engine) -> Vec<Case> {
    match engine {
        Engine::Sqlite => sqlite(),
        Engine::Postgres | Engine::PgBouncer => postgres(),
        Engine::MySql | Engine::MariaDb => mysql(),
        Engine::Firebird => firebird(),
        Engine::SqlServer => sqlserver(),
        Engine::Oracle => oracle(),
    }
}

fn sqlite() -> Vec<Case> {
    vec![
        ("INTEGER", "9007199254740991", json!(9_007_199_254_740_991_i64)),
        ("INTEGER", "9007199254740993", json!("9007199254740993")),
        ("INTEGER", "-9223372036854775808", json!("-9223372036854775808")),
        ("REAL", "0.1 + 0.2", json!(0.300_000_000_000_000_04)),
        ("REAL", "-9e999", json!("-Infinity")),
        ("TEXT", "'007'", json!("007")),
        ("TEXT", "'a' || char(0) || 'b'", json!("a\0b")),
        ("DATETIME", "'2024-07-01 00:30:00.123456'", json!("2024-07-01 00:30:00.123456")),
        ("BLOB", "x'00ff80'", json!("0x00ff80")),
        ("BLOB", "x''", json!("0x")),
        ("", "'1'", json!("1")),
    ]
}

fn postgres() -> Vec<Case> {
    vec![
        ("boolean", "true", json!(true)),
        ("smallint", "-32768", json!(-32768)),
        ("bigint", "-9007199254740991", json!(-9_007_199_254_740_991_i64)),
        ("bigint", "9007199254740992", json!("9007199254740992")),
        ("numeric(19,2)", "98765432109876543.10", json!("98765432109876543.10")),
        ("numeric", "'NaN'", json!("NaN")),
        ("numeric", "1e-30", json!("0.000000000000000000000000000001")),
        ("money", "'-1234567.50'", json!("-1234567.50")),
        ("real", "0.1", json!(0.1)),
        ("real", "'-Infinity'", json!("-Infinity")),
        ("double precision", "0.1::float8 + 0.2", json!(0.300_000_000_000_000_04)),
        ("double precision", "1.7976931348623157e308", json!(f64::MAX)),
        ("double precision", "'NaN'", json!("NaN")),
        ("char(4)", "'ab'", json!("ab  ")),
        ("text", "''", json!("")),
        ("bytea", r"'\x00ff80'", json!("0x00ff80")),
        ("date", "'2024-07-01'", json!("2024-07-01")),
        ("date", "'0044-03-15 BC'", json!("0044-03-15 BC")),
        ("time", "'00:30:00.123456'", json!("00:30:00.123456")),
        ("timetz", "'00:30+05:45'", json!("00:30:00+05:45")),
        ("timestamp", "'2024-07-01 00:30:00.123456'", json!("2024-07-01 00:30:00.123456")),
        ("timestamp", "'infinity'", json!("infinity")),
        ("timestamptz", "'2024-07-01 09:30:00+09'", json!("2024-07-01 00:30:00+00")),
        ("interval", "'1 mon -2 days 3 s'", json!("1 mon -2 days +00:00:03")),
        ("uuid", "'00112233-4455-6677-8899-aabbccddeeff'", json!("00112233-4455-6677-8899-aabbccddeeff")),
        ("!json", r#"'{"n":  9007199254740993}'"#, json!(r#"{"n":  9007199254740993}"#)),
        ("jsonb", "'[1.10]'", json!("[1.10]")),
        ("text[]", "ARRAY['a b', NULL, '\"']", json!(r#"{"a b",NULL,"\""}"#)),
        ("int4range", "'[1,5]'", json!("[1,6)")),
        ("inet", "'192.0.2.1/24'", json!("192.0.2.1/24")),
        ("bit(3)", "B'101'", json!("101")),
        ("oid", "4294967295", json!("4294967295")),
        ("tsvector", "'a:1 b:2'", json!("'a':1 'b':2")),
        ("!point", "'(1,2)'", json!("(1,2)")),
        ("mood", "'glad'", json!("glad")),
        ("price", "12.5", json!("12.50")),
        ("!pair", "ROW(1, 'a b')", json!(r#"(1,"a b")"#)),
        ("citext", "'MiXed'", json!("MiXed")),
        ("hstore", "'k=>v'", json!(r#""k"=>"v""#)),
    ]
}

const POSTGRES_TYPES: &str = "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('glad');
    CREATE DOMAIN price AS numeric(8, 2); CREATE TYPE pair AS (n int, s text);";

fn mysql() -> Vec<Case> {
    vec![
        ("TINYINT", "-128", json!(-128)),
        ("BIGINT UNSIGNED", "7", json!(7)),
        ("BIGINT UNSIGNED", "18446744073709551615", json!("18446744073709551615")),
        ("BIGINT", "-9007199254740995", json!("-9007199254740995")),
        ("DECIMAL(19,2)", "98765432109876543.10", json!("98765432109876543.10")),
        ("!FLOAT", "0.1", json!(0.1)),
        ("DOUBLE", "0.1e0 + 0.2e0", json!(0.300_000_000_000_000_04)),
        ("VARCHAR(9)", "''", json!("")),
        ("VARBINARY(9)", "x'00ff80'", json!("0x00ff80")),
        ("DATE", "'2024-07-01'", json!("2024-07-01")),
        ("TIME(6)", "'-100:30:00.123456'", json!("-100:30:00.123456")),
        ("DATETIME(6)", "'2024-07-01 00:30:00.123456'", json!("2024-07-01 00:30:00.123456")),
        ("YEAR", "2024", json!(2024)),
        ("ENUM('a','b')", "'b'", json!("b")),
        ("SET('a','b')", "'b,a'", json!("a,b")),
        ("!JSON", "'[9007199254740993]'", json!("[9007199254740993]")),
    ]
}

fn firebird() -> Vec<Case> {
    vec![
        ("BOOLEAN", "TRUE", json!(true)),
        ("SMALLINT", "-32768", json!(-32768)),
        ("BIGINT", "9007199254740993", json!("9007199254740993")),
        ("NUMERIC(18,4)", "98765432109876.5430", json!("98765432109876.5430")),
        ("NUMERIC(4,2)", "-0.05", json!("-0.05")),
        ("FLOAT", "0.1", json!(0.1)),
        ("DOUBLE PRECISION", "0.1e0 + 0.2e0", json!(0.300_000_000_000_000_04)),
        ("CHAR(4)", "'é'", json!("é   ")),
        ("VARCHAR(9) CHARACTER SET OCTETS", "x'00ff80'", json!("0x00ff80")),
        ("BLOB SUB_TYPE TEXT", "'é long'", json!("é long")),
        ("BLOB SUB_TYPE BINARY", "x'00ff80'", json!("0x00ff80")),
        ("DATE", "'2024-07-01'", json!("2024-07-01")),
        ("TIME", "'00:30:00.1234'", json!("00:30:00.1234")),
        ("TIMESTAMP", "'2024-07-01 00:30:00.1234'", json!("2024-07-01 00:30:00.1234")),
    ]
}

fn sqlserver() -> Vec<Case> {
    vec![
        ("BIT", "1", json!(true)),
        ("TINYINT", "255", json!(255)),
        ("BIGINT", "9007199254740993", json!("9007199254740993")),
        ("DECIMAL(38,2)", "98765432109876543.10", json!("98765432109876543.10")),
        ("MONEY", "922337203685477.5807", json!("922337203685477.5807")),
        ("REAL", "0.1", json!(0.1)),
        ("FLOAT", "0.1e0 + 0.2e0", json!(0.300_000_000_000_000_04)),
        ("NVARCHAR(MAX)", "N'é😀'", json!("é😀")),
        ("VARBINARY(9)", "0x00ff80", json!("0x00ff80")),
        ("DATE", "'2024-07-01'", json!("2024-07-01")),
        ("DATETIME", "'2024-07-01T00:30:00.123'", json!("2024-07-01 00:30:00.123")),
        ("DATETIME2(6)", "'2024-07-01 00:30:00.123456'", json!("2024-07-01 00:30:00.123456")),
        ("DATETIMEOFFSET(0)", "'2024-07-01 00:30:00 +05:45'", json!("2024-07-01 00:30:00+05:45")),
        ("UNIQUEIDENTIFIER", "'00112233-4455-6677-8899-001122334455'", json!("00112233-4455-6677-8899-001122334455")),
    ]
}

fn oracle() -> Vec<Case> {
    vec![
        ("NUMBER(9)", "-7", json!(-7)),
        ("NUMBER(19)", "9007199254740993", json!("9007199254740993")),
        ("NUMBER(19,2)", "98765432109876543.10", json!("98765432109876543.10")),
        ("BINARY_DOUBLE", "0.1d + 0.2d", json!(0.300_000_000_000_000_04)),
        ("CHAR(4)", "'ab'", json!("ab  ")),
        ("!CLOB", "'long'", json!("long")),
        ("RAW(9)", "HEXTORAW('00ff80')", json!("0x00ff80")),
        ("DATE", "DATE '2024-07-01'", json!("2024-07-01 00:00:00")),
        ("TIMESTAMP(6)", "TIMESTAMP '2024-07-01 00:30:00.123456'", json!("2024-07-01 00:30:00.123456")),
    ]
}

async fn every_type_is_exact(engine: Engine) {
    let cases = cases(engine);
    let list = |item: fn(usize, &Case) -> String| {
        cases.iter().enumerate().map(|(index, case)| item(index, case)).collect::<Vec<_>>().join(", ")
    };
    let script = format!(
        "{}CREATE TABLE t (id INTEGER, {});\nINSERT INTO t VALUES (1, {});\nINSERT INTO t (id) VALUES (2)",
        if engine.dialect() == Engine::Postgres.dialect() { POSTGRES_TYPES } else { "" },
        list(|index, (ty, ..)| format!("c{index} {}", ty.trim_start_matches('!'))),
        list(|_, (_, literal, _)| (*literal).to_owned()),
    );
    let fixture = Fixture::new(engine, &script).await;
    let sql = format!("SELECT {} FROM t ORDER BY id", list(|index, _| format!("c{index}")));
    let (result, exact, table) =
        (fixture.result(&sql).await, fixture.values(&sql, &[]).await, fixture.table("t").await);
    assert_eq!(parsed(&exact.to_json(Caps::NONE)), result);
    for (index, (ty, _, expected)) in cases.iter().enumerate() {
        assert_eq!(&result["rows"][0][index], expected, "{ty}");
        assert_eq!(result["rows"][1][index], Json::Null, "{ty}");
        assert_eq!(&ValueRows::cell_json(&exact.rows[0][index]), expected, "{ty}");
        assert!(result["columns"][index]["type"].as_str().is_some_and(|name| !name.contains('?')), "{ty}");
        if !ty.starts_with('!') {
            let parameter = Parameter { value: exact.rows[0][index].clone(), ty: table.columns[index + 1].ty };
            let found = fixture.values(&format!("SELECT id FROM t WHERE c{index} = {{{{p0}}}}"), &[parameter]).await;
            assert_eq!(found.rows, [[Value::Integer(1)]], "{ty}");
        }
    }
}

async fn columns_keep_their_names_and_order(engine: Engine) {
    let fixture = Fixture::sample(engine).await;
    let sql = "SELECT a.name, b.name, a.id AS code FROM item a JOIN item b ON b.id = a.id + 1 WHERE a.id =";
    for (id, rows) in [(1, json!([["one", "two", 1]])), (9, json!([]))] {
        let result = fixture.result(&format!("{sql} {id}")).await;
        let names: Vec<_> = result["columns"].as_array().unwrap().iter().map(|column| column["name"].clone()).collect();
        assert_eq!(names, ["name", "name", "code"].map(|name| engine.spelled(name)));
        assert_eq!(result["rowCount"], rows.as_array().unwrap().len());
        assert_eq!((&result["rows"], &result["truncated"]), (&rows, &json!(false)));
    }
}

async fn text_survives_json(engine: Engine) {
    let text = "\"q\" \\n ' \n\r\t\u{1}\u{1f}\u{7f} é 😀 \u{2028} </script>";
    let ty = if engine == Engine::SqlServer { "NVARCHAR" } else { "VARCHAR" };
    let fixture = Fixture::new(engine, &format!("CREATE TABLE t (s {ty}(60));\nINSERT INTO t VALUES (NULL)")).await;
    let parameter = Parameter { value: Value::Text(text.into()), ty: fixture.table("t").await.columns[0].ty };
    let command = fixture.compile_with("SELECT coalesce(s, {{p0}}) FROM t", &[parameter]).await;
    let rows = fixture.database.query(&command, Caps::NONE, sqlgate_testkit::PATIENCE).await.unwrap();
    assert_eq!(parsed(&rows)["rows"], json!([[text]]));
}
