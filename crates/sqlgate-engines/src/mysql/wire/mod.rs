//! A thin client for MySQL's protocol.
//!
//! - One request is in flight at a time. The connection is idle, and so reusable, only once its answer has been read
//!   to the end. After a future is dropped halfway, the pool has a second connection `KILL` this one.
//! - Commands run as prepared statements, and their rows arrive in the binary protocol. Each statement is closed
//!   together with the next request.
//! - The handshake offers neither several statements in one request nor `LOAD DATA LOCAL`.
//! - A row that is too long for the result is skipped as it arrives, and is never held in memory.

mod error;
mod login;
mod packets;

use mysql_common::io::ParseBuf;
use mysql_common::packets::{Column, StmtPacket};

pub(super) use self::error::malformed;
use self::packets::Packets;
use crate::error::Result;

const COM_QUIT: u8 = 0x01;
const COM_QUERY: u8 = 0x03;
const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_CLOSE: u8 = 0x19;

const OK: u8 = 0x00;
const EOF: u8 = 0xfe;

pub(super) struct Wire {
    packets: Packets,
    /// What `KILL` knows this connection by.
    pub id: u32,
    /// The statement that is to be closed with the next request.
    prepared: Option<u32>,
    /// Whether the last statement raised warnings or notes. After an error it may have.
    pub warned: bool,
    /// The `AUTO_INCREMENT` value that the last statement reported.
    pub insert_id: Option<u64>,
}

/// How the server answers a statement.
pub(super) enum Answer {
    Matched(u64),
    /// Rows follow.
    Columns(Vec<Column>),
}

/// The next thing in a result.
pub(super) enum Fetched<'a> {
    /// The row less its header byte.
    Row(&'a [u8]),
    /// A row beyond the limit, which was skipped.
    TooLarge,
    End,
}

impl Wire {
    /// Whether the last answer was read to its end.
    pub fn is_idle(&self) -> bool {
        !self.packets.answer_due
    }

    /// Whether the server may still be working for this very connection.
    pub fn is_running(&self) -> bool {
        self.packets.answer_due && !self.packets.lost
    }

    pub fn is_encrypted(&self) -> bool {
        self.packets.is_encrypted()
    }

    /// Runs a statement of our own that yields no rows.
    pub async fn run(&mut self, sql: &str) -> Result<()> {
        self.request(COM_QUERY, sql).await?;
        if let Answer::Columns(_) = self.answer().await? {
            self.skip_rows().await?;
        }
        Ok(())
    }

    /// Prepares a statement, which lasts until the next request.
    pub async fn prepare(&mut self, sql: &str) -> Result<StmtPacket> {
        self.request(COM_STMT_PREPARE, sql).await?;
        let statement: StmtPacket = ParseBuf(self.packets.read().await?).parse(()).map_err(|_| malformed())?;
        self.prepared = Some(statement.statement_id());
        self.definitions(statement.num_params().into()).await?;
        self.definitions(statement.num_columns().into()).await?;
        Ok(statement)
    }

    /// Prepares and executes a statement. `parameters` are `count` values, as the execute request carries them.
    pub async fn execute(&mut self, sql: &str, count: usize, parameters: &[u8]) -> Result<Answer> {
        let statement = self.prepare(sql).await?;
        if usize::from(statement.num_params()) != count {
            return Err(malformed());
        }
        let no_cursor = [0];
        let once = 1u32.to_le_bytes();
        self.packets.start(COM_STMT_EXECUTE, &[&statement.statement_id().to_le_bytes(), &no_cursor, &once, parameters]);
        self.packets.flush().await?;
        self.answer().await
    }

    /// The next row of a prepared statement, unless it is longer than `limit`.
    pub async fn fetch(&mut self, limit: usize) -> Result<Fetched<'_>> {
        if !self.packets.advance(limit).await? {
            return Ok(Fetched::TooLarge);
        }
        if self.packets.current().first() == Some(&EOF) {
            self.packets.answer_due = false;
            self.warned = self.packets.current().get(1..3) != Some(&[0, 0]);
            return Ok(Fetched::End);
        }
        Ok(Fetched::Row(self.packets.current().get(1..).unwrap_or_default()))
    }

    /// Reads to the end of the result, and counts the rows on the way.
    pub async fn skip_rows(&mut self) -> Result<u64> {
        let mut count = 0;
        while !matches!(self.fetch(0).await?, Fetched::End) {
            count += 1;
        }
        Ok(count)
    }

    /// The code and the message of each warning on the result that was just read.
    pub async fn warnings(&mut self) -> Result<Vec<(String, String)>> {
        let mut warnings = Vec::new();
        if !self.warned {
            return Ok(warnings);
        }
        self.request(COM_QUERY, "SHOW WARNINGS").await?;
        self.answer().await?;
        loop {
            let mut row = ParseBuf(self.packets.read().await?);
            if row.0.first() == Some(&EOF) {
                self.packets.answer_due = false;
                return Ok(warnings);
            }
            let mut cell = || row.checked_eat_lenenc_str().map(String::from_utf8_lossy).ok_or_else(malformed);
            let level = cell()?;
            let code = cell()?;
            let message = cell()?;
            warnings.extend((level == "Warning").then(|| (code.into(), message.into())));
        }
    }

    pub async fn quit(&mut self) {
        let _ = self.request(COM_QUIT, "").await;
    }

    async fn request(&mut self, command: u8, text: &str) -> Result<()> {
        // An error does not say whether warnings came with it.
        self.warned = true;
        self.insert_id = None;
        // Closing has no answer, so it costs no round trip.
        if let Some(statement) = self.prepared.take() {
            self.packets.start(COM_STMT_CLOSE, &[&statement.to_le_bytes()]);
        }
        self.packets.start(command, &[text.as_bytes()]);
        self.packets.flush().await
    }

    async fn answer(&mut self) -> Result<Answer> {
        let packet = self.packets.read().await?;
        if let [OK, rest @ ..] = packet {
            let mut fields = ParseBuf(rest);
            let matched = fields.checked_eat_lenenc_int().ok_or_else(malformed)?;
            let insert_id = fields.checked_eat_lenenc_int().ok_or_else(malformed)?;
            self.insert_id = Some(insert_id).filter(|id| *id != 0);
            // Two bytes of status come before the number of warnings.
            self.warned = fields.0.get(2..4) != Some(&[0, 0]);
            self.packets.answer_due = false;
            return Ok(Answer::Matched(matched));
        }
        let count = ParseBuf(packet).checked_eat_lenenc_int().ok_or_else(malformed)?;
        self.definitions(count).await.map(Answer::Columns)
    }

    async fn definitions(&mut self, count: u64) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        for _ in 0..count {
            columns.push(ParseBuf(self.packets.read().await?).parse(()).map_err(|_| malformed())?);
        }
        if count > 0 && self.packets.read().await?.first() != Some(&EOF) {
            return Err(malformed());
        }
        Ok(columns)
    }
}
