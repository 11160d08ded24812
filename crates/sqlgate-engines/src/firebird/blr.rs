//! The types of a message in BLR, Firebird's binary language representation. The server converts between these and the
//! statement's own types.

use crate::error::{Error, Result};

const QUAD: u8 = 9;
const TEXT: u8 = 15;
const INT64: u8 = 16;
const BLOB: u8 = 17;
const VARYING: u8 = 38;
const NULL_FLAG: [u8; 2] = [7, 0];
const VERSION_5: u8 = 5;
const BEGIN: u8 = 2;
const MESSAGE: u8 = 4;
const END: u8 = 255;
const END_OF_COMMAND: u8 = 76;

pub const BIGINT: [u8; 2] = [INT64, 0];
pub const BLOB_ID: [u8; 2] = [QUAD, 0];
pub const BOOLEAN: [u8; 1] = [23];
pub const FLOAT: [u8; 1] = [10];
pub const DOUBLE: [u8; 1] = [27];
pub const DATE: [u8; 1] = [12];
pub const TIME: [u8; 1] = [13];
pub const TIMESTAMP: [u8; 1] = [35];
/// The extended forms carry the offset, so no table of zones is needed to show a local time.
pub const TIME_WITH_OFFSET: [u8; 1] = [30];
pub const TIMESTAMP_WITH_OFFSET: [u8; 1] = [31];

// The ids of character sets.
pub const NONE: u8 = 0;
pub const OCTETS: u8 = 1;
pub const UNICODE_FSS: u8 = 3;
pub const UTF8: u8 = 4;

/// A 64-bit integer that counts in units of ten to the power of `scale`.
pub fn scaled(scale: i32) -> Vec<u8> {
    vec![INT64, scale.to_le_bytes()[0]]
}

pub fn text(character_set: u8, bytes: u16) -> Vec<u8> {
    [[TEXT, character_set, 0].as_slice(), &bytes.to_le_bytes()].concat()
}

pub fn varying(character_set: u8, bytes: u16) -> Vec<u8> {
    [[VARYING, character_set, 0].as_slice(), &bytes.to_le_bytes()].concat()
}

/// A message of these fields, or nothing if there are none.
pub fn message(fields: &[Vec<u8>]) -> Result<Vec<u8>> {
    if fields.is_empty() {
        return Ok(Vec::new());
    }
    let count = u16::try_from(fields.len() * 2).map_err(|_| Error::other("The statement has too many values"))?;
    let mut bytes = vec![VERSION_5, BEGIN, MESSAGE, 0];
    bytes.extend(count.to_le_bytes());
    bytes.extend(fields.iter().flat_map(|field| field.iter().chain(&NULL_FLAG)));
    bytes.extend([END, END_OF_COMMAND]);
    Ok(bytes)
}

/// The id of a blob of text in this character set, or of bytes.
pub fn blob(character_set: u8) -> Vec<u8> {
    if character_set == OCTETS { vec![BLOB, 0, 0, 0, 0] } else { vec![BLOB, 1, 0, character_set, 0] }
}
