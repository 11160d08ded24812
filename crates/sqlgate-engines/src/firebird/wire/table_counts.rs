//! The rows that this attachment has written in each table, which the server gives as database information.

use std::collections::BTreeMap;

use super::{Wire, op, split_length_prefixed};
use crate::error::Result;

/// `isc_info_insert_count`, `isc_info_update_count` and `isc_info_delete_count`.
const ITEMS: [u8; 3] = [25, 26, 27];
/// The longest answer that every version gives. It has room for over 1,800 written tables.
const ANSWER_BYTES: u32 = 32_767;

/// Rows inserted, updated and deleted, by `RDB$RELATION_ID`.
type TableCounts = BTreeMap<u16, [u64; 3]>;

impl Wire {
    /// `None` if the answer did not fit.
    pub async fn table_counts(&mut self) -> Result<Option<TableCounts>> {
        self.request(op::INFO_DATABASE, self.database).put(&[0]).put_field(ITEMS).put(&[ANSWER_BYTES]);
        Ok(parse(&self.call().await?.data))
    }
}

/// Each item is a list of a table's id in two bytes and its count in four.
fn parse(mut answer: &[u8]) -> Option<TableCounts> {
    let mut counts = TableCounts::new();
    for (index, item) in ITEMS.into_iter().enumerate() {
        let (entries, rest) = split_length_prefixed(answer.strip_prefix(&[item])?)?;
        for &[id_low, id_high, ref count @ ..] in entries.as_chunks::<6>().0 {
            counts.entry(u16::from_le_bytes([id_low, id_high])).or_default()[index] = u32::from_le_bytes(*count).into();
        }
        answer = rest;
    }
    Some(counts)
}
