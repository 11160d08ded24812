//! The tokens of a TDS answer, laid out as [MS-TDS] section 2.2.7 says.

/// Latin1_General_CI_AS, whose code page is 1252.
const COLLATION: [u8; 5] = [0x09, 0x04, 0xd0, 0x00, 0x34];

/// A column's `TYPE_INFO`.
pub type TypeInfo = Vec<u8>;

pub fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// `bytes` after their length in one byte.
pub fn short(bytes: &[u8]) -> Vec<u8> {
    [&[u8::try_from(bytes.len()).unwrap()], bytes].concat()
}

/// `bytes` after their length in two.
pub fn long(bytes: &[u8]) -> Vec<u8> {
    [&u16::try_from(bytes.len()).unwrap().to_le_bytes(), bytes].concat()
}

/// A value of a MAX type, in one chunk.
pub fn chunked(bytes: &[u8]) -> Vec<u8> {
    let length = u32::try_from(bytes.len()).unwrap();
    [u64::from(length).to_le_bytes().as_slice(), &length.to_le_bytes(), bytes, &[0; 4]].concat()
}

pub fn collated(code: u8, length: u16) -> TypeInfo {
    [[code].as_slice(), &length.to_le_bytes(), &COLLATION].concat()
}

pub fn columns(columns: &[(&str, TypeInfo)]) -> Vec<u8> {
    let mut token = [[0x81].as_slice(), &u16::try_from(columns.len()).unwrap().to_le_bytes()].concat();
    for (name, type_info) in columns {
        let (user_type, nullable) = ([0; 4], [1, 0]);
        token.extend([user_type.as_slice(), &nullable, type_info, &name_of(name)].concat());
    }
    token
}

pub fn row(cells: &[Vec<u8>]) -> Vec<u8> {
    [vec![0xd1], cells.concat()].concat()
}

/// A result of NVARCHAR columns. Its rows are given with `|` between cells, and `-` is NULL.
pub fn texts(rows: &[&str]) -> Vec<u8> {
    let width = rows.first().map_or(1, |row| row.split('|').count());
    let cell = |text: &str| if text == "-" { vec![0xff, 0xff] } else { long(&utf16(text)) };
    let rows = rows.iter().flat_map(|cells| row(&cells.split('|').map(cell).collect::<Vec<_>>()));
    columns(&vec![("", collated(0xe7, 8000)); width]).into_iter().chain(rows).collect()
}

/// A result of one BIGINT column.
pub fn numbers(name: &str, values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let rows = values.into_iter().flat_map(|value| row(&[short(&value.to_le_bytes())]));
    columns(&[(name, vec![0x26, 8])]).into_iter().chain(rows).collect()
}

pub fn done(status: u8, count: u64) -> Vec<u8> {
    [[0xfd, status, 0, 0, 0].as_slice(), &count.to_le_bytes()].concat()
}

pub fn error(number: u32, severity: u8, message: &str) -> Vec<u8> {
    let characters = u16::try_from(message.encode_utf16().count()).unwrap().to_le_bytes();
    let (no_server_or_procedure, line) = ([0, 0], [1, 0, 0, 0]);
    let body =
        [&number.to_le_bytes()[..], &[1, severity], &characters, &utf16(message), &no_server_or_procedure, &line];
    [vec![0xaa], long(&body.concat())].concat()
}

pub fn login_accepted() -> Vec<u8> {
    let (transact_sql, tds_7_4) = ([1], [0x74, 0, 0, 4]);
    [vec![0xad], long(&[transact_sql.as_slice(), &tds_7_4, &name_of("mock"), &[16, 0, 0, 0]].concat())].concat()
}

fn name_of(name: &str) -> Vec<u8> {
    [vec![u8::try_from(name.encode_utf16().count()).unwrap()], utf16(name)].concat()
}
