//! A client for Firebird's protocol, versions 13 to 17: requests, their answers, transactions and blobs.
//!
//! - `request` only queues. `call` sends all that is queued and reads one [`Response`].
//! - Firebird answers requests in order, so the client just counts the answers that it has not read yet.
//! - A clean-up request, such as closing a blob, is sent with the next request to save a round trip. Its answer is
//!   counted as ignored, and is skipped when it arrives.
//! - The connection is idle, and so reusable, when only ignored answers are left. A future that is dropped halfway
//!   leaves the counts apart, and the pool then calls [`Wire::abort`].

mod describe;
mod link;
mod login;
mod srp;
mod statement;
mod status;
mod table_counts;

use std::time::Duration;

use bytes::Bytes;

pub(super) use self::describe::{Field, Kind, Prepared};
use self::link::Link;
pub(super) use self::link::pad;
pub(super) use self::statement::{Layout, Message, RawRow};
use super::charset::Charset;
use crate::error::{Error, Result};

/// Operation codes.
mod op {
    pub const CONNECT: u32 = 1;
    pub const REJECT: u32 = 4;
    pub const DISCONNECT: u32 = 6;
    pub const RESPONSE: u32 = 9;
    pub const ATTACH: u32 = 19;
    pub const DETACH: u32 = 21;
    pub const TRANSACTION: u32 = 29;
    pub const COMMIT: u32 = 30;
    pub const ROLLBACK: u32 = 31;
    pub const GET_SEGMENT: u32 = 36;
    pub const PUT_SEGMENT: u32 = 37;
    pub const CLOSE_BLOB: u32 = 39;
    pub const INFO_DATABASE: u32 = 40;
    pub const OPEN_BLOB: u32 = 56;
    pub const CREATE_BLOB: u32 = 57;
    pub const ALLOCATE_STATEMENT: u32 = 62;
    pub const EXECUTE: u32 = 63;
    pub const FETCH: u32 = 65;
    pub const FETCH_RESPONSE: u32 = 66;
    pub const FREE_STATEMENT: u32 = 67;
    pub const PREPARE: u32 = 68;
    pub const INFO_SQL: u32 = 70;
    pub const DUMMY: u32 = 71;
    pub const EXECUTE_WITH_OUTPUT: u32 = 76;
    pub const SQL_RESPONSE: u32 = 78;
    pub const CANCEL: u32 = 91;
    pub const CONTINUE_AUTH: u32 = 92;
    pub const ACCEPT_DATA: u32 = 94;
    pub const CRYPT: u32 = 96;
    pub const CRYPT_KEY_CALLBACK: u32 = 97;
    pub const CONDITIONAL_ACCEPT: u32 = 98;
}

const CANCEL_RAISE: u32 = 3;
/// A cancellation that arrives between two requests is lost, so it is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(100);
const SEGMENT_BYTES: u16 = 32_000;
const BLOB_ENDED: u32 = 2;
const INFO_DIALECT: u8 = 62;

pub(super) struct Wire {
    link: Link,
    protocol: u32,
    database: u32,
    /// The one statement handle, prepared anew each time.
    statement: u32,
    transaction: Option<u32>,
    /// How many requests have answers that are still to be read.
    pending_answers: usize,
    /// How many of those answers, from the oldest on, are to be skipped.
    ignored_answers: usize,
}

/// Firebird's `op_response`, which answers most requests.
struct Response {
    handle: u32,
    blob: Bytes,
    data: Bytes,
}

pub(super) fn malformed() -> Error {
    Error::unavailable("The server does not speak Firebird's protocol as expected")
}

impl Wire {
    /// Whether every answer that matters was read to its end.
    pub fn is_idle(&self) -> bool {
        self.pending_answers == self.ignored_answers && !self.link.partly_sent
    }

    pub fn is_encrypted(&self) -> bool {
        self.link.is_encrypted()
    }

    pub fn charset(&self) -> Charset {
        self.link.charset
    }

    pub fn in_transaction(&self) -> bool {
        self.transaction.is_some()
    }

    /// The database's SQL dialect.
    pub async fn dialect(&mut self) -> Result<u8> {
        self.request(op::INFO_DATABASE, self.database).put(&[0]).put_field([INFO_DIALECT]).put(&[16]);
        match *self.call().await?.data {
            [INFO_DIALECT, _, _, dialect, ..] => Ok(dialect),
            _ => Err(malformed()),
        }
    }

    /// Starts a transaction with this parameter block.
    pub async fn begin(&mut self, options: &[u8]) -> Result<()> {
        self.request(op::TRANSACTION, self.database).put_field(options);
        self.transaction = Some(self.call().await?.handle);
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<()> {
        self.end(op::COMMIT, self.transaction()?).await
    }

    pub async fn rollback(&mut self) -> Result<()> {
        let Some(transaction) = self.transaction else { return Ok(()) };
        self.end(op::ROLLBACK, transaction).await
    }

    /// A blob's content, unless it is longer than `limit`.
    pub async fn read_blob(&mut self, id: &[u8], limit: usize) -> Result<Option<Vec<u8>>> {
        let transaction = self.transaction()?;
        self.request(op::OPEN_BLOB, 0).put(&[transaction]).put_padded(id);
        let blob = self.call().await?.handle;
        let mut content = Vec::new();
        let mut ended = false;
        while !ended && content.len() <= limit {
            self.request(op::GET_SEGMENT, blob).put(&[SEGMENT_BYTES.into(), 0]);
            let response = self.call().await?;
            let mut segments = &*response.data;
            while let Some((segment, rest)) = split_length_prefixed(segments) {
                content.extend_from_slice(segment);
                segments = rest;
            }
            ended = response.handle == BLOB_ENDED;
        }
        self.request(op::CLOSE_BLOB, blob);
        self.ignored_answers += 1;
        Ok(Some(content).filter(|content| content.len() <= limit))
    }

    /// Stores a blob, and returns its id.
    pub async fn write_blob(&mut self, content: &[u8]) -> Result<Bytes> {
        let transaction = self.transaction()?;
        self.request(op::CREATE_BLOB, 0).put(&[transaction, 0, 0]);
        let created = self.call().await?;
        for segment in content.chunks(SEGMENT_BYTES.into()) {
            let length = u32::try_from(segment.len()).map_err(|_| malformed())?;
            self.request(op::PUT_SEGMENT, created.handle).put(&[length]).put_field(segment);
            self.call().await?;
        }
        self.request(op::CLOSE_BLOB, created.handle);
        self.call().await?;
        Ok(created.blob)
    }

    /// Stops whatever is running, and returns once the server has hung up.
    pub async fn abort(&mut self) {
        let mut requests = &[op::CANCEL, CANCEL_RAISE, op::DISCONNECT][..];
        while !self.link.partly_sent && self.link.put(requests).flush().await.is_ok() {
            if tokio::time::timeout(CANCEL_INTERVAL, self.link.closed()).await.is_ok() {
                return;
            }
            requests = &[op::CANCEL, CANCEL_RAISE];
        }
    }

    pub async fn detach(&mut self) {
        self.request(op::DETACH, self.database);
        if self.call().await.is_ok() {
            let _ = self.link.put(&[op::DISCONNECT]).flush().await;
        }
    }

    async fn end(&mut self, operation: u32, transaction: u32) -> Result<()> {
        self.request(operation, transaction);
        self.call().await?;
        self.transaction = None;
        Ok(())
    }

    fn transaction(&self) -> Result<u32> {
        self.transaction.ok_or_else(|| Error::other("No transaction is open"))
    }

    /// Queues a request that will be answered. `first` is its first field.
    fn request(&mut self, operation: u32, first: u32) -> &mut Link {
        self.pending_answers += 1;
        self.link.put(&[operation, first])
    }

    /// Sends what is queued, and reads the [`Response`] to it.
    async fn call(&mut self) -> Result<Response> {
        self.link.flush().await?;
        if self.operation().await? == op::RESPONSE { self.response().await? } else { Err(malformed()) }
    }

    /// The operation code of the next packet that is not to be skipped.
    async fn operation(&mut self) -> Result<u32> {
        loop {
            match self.link.number().await? {
                op::DUMMY => {}
                op::RESPONSE if self.ignored_answers > 0 => {
                    let _ = self.response().await?;
                    self.ignored_answers -= 1;
                }
                // The server asks whether the client holds a key to an encrypted database. We hold none.
                op::CRYPT_KEY_CALLBACK => {
                    self.link.field().await?;
                    self.link.put(&[op::CRYPT_KEY_CALLBACK, 0]);
                    if self.protocol != 13 {
                        self.link.number().await?;
                        self.link.put(&[0]);
                    }
                    self.link.flush().await?;
                }
                operation => return Ok(operation),
            }
        }
    }

    /// Reads a [`Response`] after its code. The outer error is the connection's, and the inner the engine's.
    async fn response(&mut self) -> Result<Result<Response>> {
        let handle = self.link.number().await?;
        let response = Response { handle, blob: self.link.padded(8).await?, data: self.link.field().await? };
        let error = status::read(&mut self.link).await?;
        self.pending_answers = self.pending_answers.saturating_sub(1);
        Ok(error.map_or(Ok(response), Err))
    }
}

/// Splits off a value that is preceded by its length, as two little-endian bytes. Returns the value and the rest.
fn split_length_prefixed(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_le_bytes(*length).into())
}
