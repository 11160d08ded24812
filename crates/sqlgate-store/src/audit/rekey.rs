//! Signing the trail with a new key. A block or link that did not verify before is left alone, so that it still fails.

use std::sync::Arc;

use foldhash::HashMap;

use super::block::Block;
use crate::Result;
use crate::keyring::Keyring;
use crate::sql::{Tx, params};

impl Tx {
    /// Signs with `new` all that the present keyring verifies, and makes `new` this transaction's keyring.
    pub(crate) async fn rekey_audit(&mut self, new: Arc<Keyring>) -> Result<()> {
        // For each chain, the old and the new signature of its latest block.
        let mut chains = HashMap::<i64, (Vec<u8>, Vec<u8>)>::default();
        let mut after = i64::MIN;
        loop {
            let sql = "SELECT * FROM audit_blocks WHERE id > $1 ORDER BY id LIMIT 256";
            let rows = self.query(sql, params![after]).await?;
            let mut signed = Vec::new();
            if rows.is_empty() {
                break;
            }
            for row in rows {
                let mut block = Block::from_row(row)?;
                after = block.id;
                if block.mac != block.sign(&self.keyring) {
                    continue;
                }
                let latest_of_chain = chains.remove(&block.chain).filter(|(old_mac, _)| *old_mac == block.previous_mac);
                if let Some((_, new_mac)) = latest_of_chain {
                    block.previous_mac = new_mac;
                }
                let mac = block.sign(&new);
                chains.insert(block.chain, (block.mac, mac.clone()));
                signed.push(params![block.previous_mac, mac, block.id]);
            }
            self.query_each("UPDATE audit_blocks SET previous = $1, mac = $2 WHERE id = $3", signed).await?;
        }
        let head = self.head().await?;
        self.keyring = new;
        self.set_head(head).await
    }
}
