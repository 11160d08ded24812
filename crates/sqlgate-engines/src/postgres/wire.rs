//! Framing: queues messages to the server, and reads its messages in place without copying them.
//!
//! - A message is a one-byte tag, a length and a body. [`Wire::next`] gives the tag and the length. A body that the
//!   caller does not ask for is skipped as it arrives, so a row that is too long is never held in memory.
//! - Each simple query and each Sync is answered by one ReadyForQuery, and the wire counts those still to come.
//! - The connection is idle, and so reusable, only when that count is zero and nothing is queued. A future that is
//!   dropped halfway leaves it busy, and the pool then cancels its statement.

use std::io;

use bytes::{Buf, BufMut, BytesMut};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::error::Result;
use crate::postgres_address::Stream;
pub(super) use crate::postgres_address::not_postgres;

/// The tags of the server's messages, named as in the protocol's manual.
pub(super) mod backend {
    pub const AUTHENTICATION: u8 = b'R';
    pub const BACKEND_KEY_DATA: u8 = b'K';
    pub const COMMAND_COMPLETE: u8 = b'C';
    pub const DATA_ROW: u8 = b'D';
    pub const ERROR_RESPONSE: u8 = b'E';
    pub const NOTICE_RESPONSE: u8 = b'N';
    pub const PARSE_COMPLETE: u8 = b'1';
    pub const READY_FOR_QUERY: u8 = b'Z';
    pub const ROW_DESCRIPTION: u8 = b'T';
}

/// What a connection keeps between calls. Only the part in use costs memory.
const BUFFER_BYTES: usize = 64 << 10;
const HEADER_BYTES: usize = 5;
/// What is kept of a message that is not a row. An error can quote a value of any size.
const MAX_MESSAGE_BYTES: usize = 256 << 10;

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    /// Messages not yet sent.
    pub out: BytesMut,
    input: BytesMut,
    /// What is left of the current message. The next read discards it.
    unread: usize,
    /// How many ReadyForQuery messages are still to come.
    pending_replies: u32,
    /// What the last ReadyForQuery said.
    pub in_transaction: bool,
}

impl Wire {
    /// A wire on which the start-up is about to be sent.
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let input = BytesMut::with_capacity(BUFFER_BYTES);
        Self { stream, out: BytesMut::new(), input, unread: 0, pending_replies: 1, in_transaction: false }
    }

    /// Whether every request has been answered in full.
    pub fn is_idle(&self) -> bool {
        self.pending_replies == 0 && self.out.is_empty()
    }

    /// Queues statements of our own, which need no parameters.
    pub fn simple_query(&mut self, sql: &str) -> io::Result<()> {
        self.pending_replies += 1;
        frontend::query(sql, &mut self.out)
    }

    /// Queues one statement of our own inside a pipeline. Its rows are ignored.
    pub fn statement(&mut self, sql: &str) -> io::Result<()> {
        frontend::parse("", sql, [], &mut self.out)?;
        self.run_prepared("")
    }

    /// Queues a prepared statement that has no parameters.
    pub fn run_prepared(&mut self, name: &str) -> io::Result<()> {
        self.message(b'B', |out| {
            out.put_u8(0);
            out.put_slice(name.as_bytes());
            // The name's end, then no formats, no parameters and no result formats.
            out.put_bytes(0, 7);
            Ok(())
        })?;
        frontend::execute("", 0, &mut self.out)
    }

    /// Ends a pipeline. After an error the server skips all up to here.
    pub fn sync(&mut self) {
        self.pending_replies += 1;
        frontend::sync(&mut self.out);
    }

    pub fn message(&mut self, tag: u8, body: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> io::Result<()> {
        self.out.put_u8(tag);
        length_prefixed(&mut self.out, 4, body)
    }

    pub async fn send(&mut self) -> io::Result<()> {
        let large = self.out.len() > BUFFER_BYTES;
        self.stream.write_all(&self.out).await?;
        self.stream.flush().await?;
        self.out.clear();
        if large {
            self.out = BytesMut::new();
        }
        Ok(())
    }

    /// The tag and the length of the next message. Its body need not be read.
    #[inline]
    pub async fn next(&mut self) -> Result<(u8, usize)> {
        loop {
            let skipped = self.unread.min(self.input.len());
            self.input.advance(skipped);
            self.unread -= skipped;
            if let Some(&[tag, a, b, c, d]) = self.input.first_chunk::<HEADER_BYTES>() {
                let length = usize::try_from(i32::from_be_bytes([a, b, c, d])).ok().and_then(|n| n.checked_sub(4));
                self.input.advance(HEADER_BYTES);
                self.unread = length.ok_or_else(not_postgres)?;
                return Ok((tag, self.unread));
            }
            self.fill(0).await?;
        }
    }

    /// The whole body of the current message.
    #[inline]
    pub async fn whole_body(&mut self) -> io::Result<&[u8]> {
        self.prefix(self.unread).await
    }

    /// The body of the current message, cut at [`MAX_MESSAGE_BYTES`].
    pub async fn body(&mut self) -> io::Result<&[u8]> {
        self.prefix(self.unread.min(MAX_MESSAGE_BYTES)).await
    }

    /// Takes in a ReadyForQuery message.
    pub async fn ready(&mut self) -> io::Result<()> {
        self.in_transaction = self.body().await? != b"I";
        self.pending_replies = self.pending_replies.saturating_sub(1);
        self.input.advance(self.unread.min(self.input.len()));
        self.unread = 0;
        // Shrinks a buffer that a large row has grown. `try_reclaim` tests the size of the whole allocation, which
        // `capacity` does not give.
        if self.input.is_empty() && self.input.try_reclaim(2 * BUFFER_BYTES + 1) {
            self.input = BytesMut::with_capacity(BUFFER_BYTES);
        }
        Ok(())
    }

    /// Skips messages until the wire is idle, or until that would be more than `limit` bytes.
    pub async fn skip_answers(&mut self, mut limit: usize) -> Result<()> {
        while !self.is_idle() && self.unread <= limit {
            limit -= self.unread;
            if self.next().await?.0 == backend::READY_FOR_QUERY {
                self.ready().await?;
            }
        }
        Ok(())
    }

    /// Tells the server that nothing more will come.
    pub async fn hang_up(&mut self) {
        // After a send that was cut short, more bytes would be taken for the rest of it.
        if self.out.is_empty() {
            frontend::terminate(&mut self.out);
            let _ = self.send().await;
        }
        let _ = self.stream.shutdown().await;
    }

    /// Discards all that arrives until the server closes its side.
    pub async fn closed(&mut self) {
        self.input.clear();
        while self.fill(0).await.is_ok() {
            self.input.clear();
        }
    }

    #[inline]
    async fn prefix(&mut self, length: usize) -> io::Result<&[u8]> {
        while self.input.len() < length {
            self.fill(length - self.input.len()).await?;
        }
        Ok(&self.input[..length])
    }

    async fn fill(&mut self, wanted: usize) -> io::Result<()> {
        // Moving to the front whenever that is free keeps small results within the same few cache lines.
        if !(self.input.is_empty() && self.input.try_reclaim(BUFFER_BYTES)) {
            self.input.reserve(wanted.max(BUFFER_BYTES / 2));
        }
        match self.stream.read_buf(&mut self.input).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed it")),
            _ => Ok(()),
        }
    }
}

/// Writes a body after its length, to which `extra` is added.
pub(super) fn length_prefixed(
    out: &mut BytesMut,
    extra: usize,
    body: impl FnOnce(&mut BytesMut) -> io::Result<()>,
) -> io::Result<()> {
    let start = out.len();
    out.put_i32(0);
    body(out)?;
    let length = i32::try_from(out.len() - start - 4 + extra).map_err(io::Error::other)?;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// A cursor over a message's body.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(not_postgres)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk().ok_or_else(not_postgres)?;
        self.0 = rest;
        Ok(*head)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// Text up to a NUL, or to the end of a body that was cut.
    pub fn text(&mut self) -> std::borrow::Cow<'a, str> {
        let (text, rest) = self.0.split_at(memchr::memchr(0, self.0).unwrap_or(self.0.len()));
        self.0 = rest.get(1..).unwrap_or_default();
        String::from_utf8_lossy(text)
    }
}
