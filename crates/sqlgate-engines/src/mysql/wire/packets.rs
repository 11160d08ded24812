//! Packets over a socket: framing, sequence numbers and buffering.

use bytes::{Buf, BytesMut};
use mysql_common::constants::MAX_PAYLOAD_LEN;
use mysql_common::proto::codec::packet_to_chunks;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::error::{malformed, server_error};
use crate::endpoint::Endpoint;
use crate::error::{Error, Result};
use crate::socket;

const HEADER: usize = 4;
const READ_BYTES: usize = 16 << 10;
/// Whatever the limit, a packet this short is read: it may be an error or the end of a result.
const ALWAYS_READ: usize = 4096;
/// The most that any packet but a row may hold.
const CONTROL_LIMIT: usize = 1 << 20;
const ERROR: u8 = 0xff;

type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub(super) struct Packets {
    stream: Stream,
    input: BytesMut,
    output: BytesMut,
    current: BytesMut,
    sequence: u8,
    /// A request has been made, and its answer not read to the end.
    pub answer_due: bool,
    /// The socket has failed.
    pub lost: bool,
}

impl Packets {
    pub fn new(stream: Stream) -> Self {
        let [input, output, current] = std::array::from_fn(|_| BytesMut::new());
        Self { stream, input, output, current, sequence: 0, answer_due: false, lost: false }
    }

    /// Upgrades to TLS. Whatever arrived before is dropped, since anyone could have sent that.
    pub async fn secure(self, endpoint: &Endpoint) -> Result<Self> {
        let Either::Left(plain) = self.stream else { return Err(malformed()) };
        let stream = Either::Right(Box::new(socket::secure(plain, endpoint).await?));
        Ok(Self { sequence: self.sequence, ..Self::new(stream) })
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.stream, Either::Right(_))
    }

    /// Queues a new request.
    pub fn start(&mut self, command: u8, parts: &[&[u8]]) {
        let mut payload = vec![command];
        parts.iter().for_each(|part| payload.extend_from_slice(part));
        self.sequence = packet_to_chunks(0, &mut payload.as_slice(), &mut self.output);
        self.answer_due = true;
    }

    /// Sends the next packet of an exchange.
    pub async fn reply(&mut self, mut payload: &[u8]) -> Result<()> {
        self.sequence = packet_to_chunks(self.sequence, &mut payload, &mut self.output);
        self.flush().await
    }

    pub async fn flush(&mut self) -> Result<()> {
        let mut output = std::mem::take(&mut self.output);
        let written = self.stream.write_all_buf(&mut output).await;
        let flushed = written.and(self.stream.flush().await);
        self.lost |= flushed.is_err();
        Ok(flushed?)
    }

    /// The next packet, which is not a row.
    pub async fn read(&mut self) -> Result<&[u8]> {
        if self.advance(CONTROL_LIMIT).await? { Ok(&self.current) } else { Err(malformed()) }
    }

    pub fn current(&self) -> &[u8] {
        &self.current
    }

    /// Makes the next packet the current one, or skips it and returns `false` if it is longer than `limit`.
    /// An error packet ends the answer, and is returned as the error.
    pub async fn advance(&mut self, limit: usize) -> Result<bool> {
        if self.current.capacity() > CONTROL_LIMIT {
            self.current = BytesMut::new();
        }
        self.current.clear();
        let mut total = 0;
        loop {
            while self.input.len() < HEADER {
                self.fill().await?;
            }
            let length = usize::try_from(self.input.get_uint_le(3)).map_err(|_| malformed())?;
            self.sequence = self.input.get_u8().wrapping_add(1);
            total += length;
            let keep = total <= limit.max(ALWAYS_READ);
            self.consume(length, keep).await?;
            if length == MAX_PAYLOAD_LEN {
                continue;
            }
            if keep && let [ERROR, body @ ..] = &*self.current {
                self.answer_due = false;
                return Err(server_error(body));
            }
            return Ok(keep);
        }
    }

    async fn consume(&mut self, mut length: usize, keep: bool) -> Result<()> {
        while length > 0 {
            if self.input.is_empty() {
                self.fill().await?;
            }
            let part = length.min(self.input.len());
            if keep {
                self.current.extend_from_slice(&self.input[..part]);
            }
            self.input.advance(part);
            length -= part;
        }
        Ok(())
    }

    async fn fill(&mut self) -> Result<()> {
        self.input.reserve(READ_BYTES);
        let error = match self.stream.read_buf(&mut self.input).await {
            Ok(0) => std::io::ErrorKind::UnexpectedEof.into(),
            Ok(_) => return Ok(()),
            Err(error) => error,
        };
        self.lost = true;
        Err(Error::from(error))
    }
}
