//! The socket, with XDR encoding in both directions: big-endian 32-bit numbers, and bytes padded to a multiple of four.
//! All is encrypted with the session's cipher once there is one.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use chacha20::ChaCha20;
use chacha20::cipher::{KeyInit, KeyIvInit, StreamCipher, StreamCipherSeek};
use rc4::Rc4;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::malformed;
use crate::error::Result;
use crate::firebird::charset::Charset;

const READ_BYTES: usize = 16 << 10;
/// No field is longer: the largest is the description of a statement.
pub const FIELD_LIMIT: usize = 16 << 20;

/// One direction's cipher.
pub type Cipher = Box<dyn StreamCipher + Send>;

struct Ciphers {
    sending: Cipher,
    receiving: Cipher,
}

pub struct Link {
    socket: TcpStream,
    input: BytesMut,
    output: Vec<u8>,
    ciphers: Option<Ciphers>,
    /// A request may have been sent in part, so that nothing can follow it.
    pub partly_sent: bool,
    pub charset: Charset,
}

/// The cipher of a wire encryption plugin, if we have it. `nonce` is what the server sent for that plugin.
pub fn cipher(plugin: &str, session_key: &[u8], nonce: &[u8]) -> Option<Cipher> {
    let stretched = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, session_key);
    match plugin {
        // The upper half of its counter stays zero for 256 GiB, after which the connection fails.
        "ChaCha64" => Some(Box::new(ChaCha20::new_from_slices(stretched.as_ref(), &[&[0; 4], nonce].concat()).ok()?)),
        "ChaCha" => {
            let (nonce, block) = nonce.split_at_checked(12)?;
            let mut cipher = ChaCha20::new_from_slices(stretched.as_ref(), nonce).ok()?;
            cipher.try_seek(u64::from(u32::from_be_bytes(block.try_into().ok()?)) * 64).ok()?;
            Some(Box::new(cipher))
        }
        "Arc4" => Some(Box::new(Rc4::new_from_slice(session_key).ok()?)),
        _ => None,
    }
}

impl Link {
    pub fn new(socket: TcpStream, charset: Charset) -> Self {
        Self { socket, input: BytesMut::new(), output: Vec::new(), ciphers: None, partly_sent: false, charset }
    }

    /// Encrypts all that follows. Whatever arrived before is dropped, since anyone could have sent that.
    pub fn encrypt(&mut self, sending: Cipher, receiving: Cipher) {
        self.input.clear();
        self.ciphers = Some(Ciphers { sending, receiving });
    }

    pub fn is_encrypted(&self) -> bool {
        self.ciphers.is_some()
    }

    pub fn put(&mut self, numbers: &[u32]) -> &mut Self {
        numbers.iter().for_each(|number| self.output.put_u32(*number));
        self
    }

    /// Bytes after their length.
    pub fn put_field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.put(&[u32::try_from(bytes.len()).unwrap_or(u32::MAX)]).put_padded(bytes)
    }

    pub fn put_padded(&mut self, bytes: &[u8]) -> &mut Self {
        pad(&mut self.output, bytes);
        self
    }

    pub async fn flush(&mut self) -> Result<()> {
        let mut output = std::mem::take(&mut self.output);
        self.partly_sent = true;
        if let Some(Ciphers { sending, .. }) = &mut self.ciphers {
            sending.try_apply_keystream(&mut output).map_err(|_| malformed())?;
        }
        self.socket.write_all(&output).await?;
        self.partly_sent = false;
        Ok(())
    }

    pub async fn number(&mut self) -> Result<u32> {
        self.need(4).await?;
        Ok(self.input.get_u32())
    }

    /// Bytes after their length.
    pub async fn field(&mut self) -> Result<Bytes> {
        let length = self.number().await?;
        self.padded(usize::try_from(length).map_err(|_| malformed())?).await
    }

    pub async fn text(&mut self) -> Result<String> {
        Ok(self.charset.decode_lossy(&self.field().await?).into_owned())
    }

    pub async fn padded(&mut self, length: usize) -> Result<Bytes> {
        if length > FIELD_LIMIT {
            return Err(malformed());
        }
        self.need(length.next_multiple_of(4)).await?;
        let mut bytes = self.input.split_to(length.next_multiple_of(4));
        bytes.truncate(length);
        Ok(bytes.freeze())
    }

    /// Discards all that arrives, until the server hangs up.
    pub async fn closed(&mut self) {
        while self.need(self.input.len() + 1).await.is_ok() {
            self.input.clear();
        }
    }

    async fn need(&mut self, length: usize) -> Result<()> {
        while self.input.len() < length {
            let known = self.input.len();
            self.input.reserve(READ_BYTES);
            if self.socket.read_buf(&mut self.input).await? == 0 {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            }
            if let Some(Ciphers { receiving, .. }) = &mut self.ciphers {
                receiving.try_apply_keystream(&mut self.input[known..]).map_err(|_| malformed())?;
            }
        }
        Ok(())
    }
}

/// Appends `bytes`, and zeros up to a multiple of four.
pub fn pad(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(bytes);
    out.put_bytes(0, bytes.len().next_multiple_of(4) - bytes.len());
}
