//! Each type's bytes on the wire become the exact value, and parameters the right bytes.

use serde_json::{Value as Json, json};
use sqlgate_compiler::{Family, Parameter, Type, Value};
use sqlgate_engines::Caps;
use sqlgate_testkit::PATIENCE;

use super::mock::{Mock, Reply};
use super::tokens::{TypeInfo, chunked, collated, columns, long, row, short, texts, utf16};
use super::{MARKER, answering, command};
use crate::support::parsed;

/// Days from 0001-01-01 to 2024-07-01.
const DAY: [u8; 3] = [0xfb, 0x46, 0x0b];

fn money(units: i64) -> Vec<u8> {
    let bytes = units.to_le_bytes();
    short(&[&bytes[4..], &bytes[..4]].concat())
}

fn decimal(units: i128) -> Vec<u8> {
    short(&[[u8::from(units >= 0)].as_slice(), &units.unsigned_abs().to_le_bytes()].concat())
}

fn cases() -> Vec<(TypeInfo, Vec<u8>, Json)> {
    let half_past_midnight = 1_800_123_456_u64.to_le_bytes();
    let guid = [0x33, 0x22, 0x11, 0x00, 0x55, 0x44, 0x77, 0x66, 0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff];
    let since_1900 = 45_472_u32.to_le_bytes();
    vec![
        (vec![0x68, 1], short(&[1]), json!(true)),
        (vec![0x26, 1], short(&[255]), json!(255)),
        (vec![0x26, 4], short(&[]), Json::Null),
        (vec![0x26, 8], short(&9_007_199_254_740_993_i64.to_le_bytes()), json!("9007199254740993")),
        (vec![0x6a, 17, 38, 2], decimal(-9_876_543_210_987_654_310), json!("-98765432109876543.10")),
        (vec![0x6c, 17, 38, 38], decimal(5), json!(format!("0.{}5", "0".repeat(37)))),
        (vec![0x6e, 8], money(-2_251_799_813_685_247), json!("-225179981368.5247")),
        (vec![0x6e, 4], short(&125_000_i32.to_le_bytes()), json!("12.5000")),
        (vec![0x6d, 4], short(&0.1_f32.to_le_bytes()), json!(0.1)),
        (vec![0x6d, 8], short(&(0.1_f64 + 0.2).to_le_bytes()), json!(0.300_000_000_000_000_04)),
        (collated(0xa7, 9), long(&[0x80, 0xe9]), json!("€é")),
        (collated(0xe7, 0xffff), chunked(&utf16("é😀")), json!("é😀")),
        (vec![0xa5, 9, 0], long(&[0x00, 0xff, 0x80]), json!("0x00ff80")),
        (vec![0x24, 16], short(&guid), json!("00112233-4455-6677-8899-AABBCCDDEEFF")),
        (vec![0x28], short(&DAY), json!("2024-07-01")),
        (vec![0x29, 6], short(&half_past_midnight[..5]), json!("00:30:00.123456")),
        (vec![0x2a, 6], short(&[&half_past_midnight[..5], &DAY].concat()), json!("2024-07-01 00:30:00.123456")),
        // 00:30 in UTC, at an offset of -03:30.
        (
            vec![0x2b, 0],
            short(&[[8, 7, 0], DAY].concat().into_iter().chain((-210_i16).to_le_bytes()).collect::<Vec<_>>()),
            json!("2024-06-30 21:00:00-03:30"),
        ),
        (vec![0x6f, 8], short(&[since_1900, 599_u32.to_le_bytes()].concat()), json!("2024-07-01 00:00:01.997")),
        (vec![0x6f, 4], short(&[since_1900[0], since_1900[1], 90, 0]), json!("2024-07-01 01:30:00")),
    ]
}

#[tokio::test]
async fn every_type_is_exact() {
    let mock = answering(|| {
        let (types, cells): (Vec<_>, Vec<_>) = cases().into_iter().map(|(ty, cell, _)| (("c", ty), cell)).unzip();
        Reply::Tokens([columns(&types), row(&cells)].concat())
    });
    let rows = mock.open().await.query(&command(&[]), Caps::NONE, PATIENCE).await.unwrap();
    assert_eq!(parsed(&rows)["rows"][0], Json::from_iter(cases().into_iter().map(|(.., expected)| expected)));
}

/// A server whose result has the largest amount of money.
pub fn with_much_money(can_describe: bool) -> Mock {
    Mock::start(move |sql| {
        let result =
            |ty, amount| [columns(&[("s", collated(0xa7, 9)), ("m", ty)]), row(&[long(b"a"), amount])].concat();
        Some(Reply::Tokens(match sql {
            _ if sql.contains(MARKER) => result(vec![0x6e, 8], money(i64::MAX)),
            _ if sql.contains("RESULT SETS") => result(vec![0x6a, 17, 19, 4], decimal(i64::MAX.into())),
            _ if sql.contains("describe_first") && can_describe => {
                texts(&["varchar(9)|Latin1_General_CI_AS", "money|-"])
            }
            _ => return None,
        }))
    })
}

#[tokio::test]
async fn money_beyond_a_double_is_fetched_again_as_a_decimal_or_refused() {
    let command = command(&[Parameter { value: Value::Integer(7), ty: Type::of(Family::Integer) }]);
    let mock = with_much_money(true);
    let result = parsed(&mock.open().await.query(&command, Caps::NONE, PATIENCE).await.unwrap());
    assert_eq!(result["rows"], json!([["a", "922337203685477.5807"]]));
    assert_eq!(result["columns"][1]["type"], "money");
    let again = "EXEC sys.sp_executesql @P2, @P3, @P1 \
        WITH RESULT SETS ((c0 varchar(9) COLLATE Latin1_General_CI_AS, c1 decimal(19,4)))";
    assert_eq!(mock.statements()[3], again);

    let mock = with_much_money(false);
    let error = mock.open().await.query(&command, Caps::NONE, PATIENCE).await.unwrap_err();
    assert!(error.hint.is_some_and(|hint| hint.contains("DECIMAL(19,4)")));
}

#[tokio::test]
async fn parameters_keep_their_digits_and_ignore_the_language() {
    let text = |text: &str| Value::Text(text.into());
    let cases = [
        (
            Value::Decimal("-98765432109876543.10".into()),
            Family::Decimal,
            "numeric(19,2)",
            9_876_543_210_987_654_310_u64.to_le_bytes().into(),
        ),
        (text("2024-07-01"), Family::Date, "date", DAY.into()),
        (text("2024-07-01 00:30:00.123"), Family::Timestamp, "nvarchar(4000)", utf16("2024-07-01T00:30:00.123")),
        (text("'; --"), Family::Text, "nvarchar(4000)", utf16("'; --")),
        (Value::Binary(vec![0, 0xff, 0x80]), Family::Binary, "varbinary(8000)", vec![0, 0xff, 0x80]),
    ];
    let mock = Mock::start(|_| None);
    let database = mock.open().await;
    for (value, family, declared, bytes) in cases {
        database.query(&command(&[Parameter { value, ty: Type::of(family) }]), Caps::NONE, PATIENCE).await.unwrap();
        let request = mock.take().remove(1);
        assert_eq!(request.declarations, format!("@P1 {declared}"));
        assert!(request.values.ends_with(&bytes), "{declared}: {:?}", request.values);
    }
}
