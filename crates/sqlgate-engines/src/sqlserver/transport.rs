//! The byte stream to SQL Server: the PRELOGIN exchange of MS-TDS, and TLS as `sslmode` says.
//!
//! `tiberius` could do both, but it takes no TLS configuration, and trusts the system's CAs besides a CA file. So it is
//! handed a stream that is already encrypted, and told that there is no encryption to negotiate.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::ClientConnection;
use rustls::client::Resumption;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use crate::error::{Error, Result};
use crate::socket;
use crate::tls::{SslMode, Tls, handshake_error, server_name};

/// Packet types.
const ANSWER: u8 = 0x04;
const PRELOGIN: u8 = 0x12;
/// A packet's status.
const END_OF_MESSAGE: u8 = 1;
const HEADER_BYTES: usize = 8;

/// PRELOGIN's options.
const VERSION: u8 = 0;
const ENCRYPTION: u8 = 1;
const INSTANCE: u8 = 2;
const THREAD_ID: u8 = 3;
const MARS: u8 = 4;
const TERMINATOR: u8 = 0xff;

/// The values of `ENCRYPTION`.
const ENCRYPT_OFF: u8 = 0;
const ENCRYPT_ON: u8 = 1;
const ENCRYPT_NOT_SUPPORTED: u8 = 2;
const ENCRYPT_REQUIRED: u8 = 3;

/// The packet that answers the PRELOGIN of `tiberius`.
#[rustfmt::skip]
const NOTHING_TO_NEGOTIATE: &[u8] = &[
    ANSWER, END_OF_MESSAGE, 0, 15, 0, 0, 1, 0,
    ENCRYPTION, 0, 6, 0, 1, TERMINATOR, ENCRYPT_NOT_SUPPORTED,
];

/// A stream on which the server awaits the login.
pub(super) struct Transport {
    stream: Either<TcpStream, Box<TlsStream<TcpStream>>>,
    /// The rest of [`NOTHING_TO_NEGOTIATE`]. Until that has been read, what is written is dropped.
    local_answer: &'static [u8],
}

impl Transport {
    /// It falls back to plain text only if the server says that it has no TLS, and never after an error.
    pub async fn open(host: &str, port: u16, tls: &Tls, certificate_name: &str) -> Result<Self> {
        let wanted = if tls.mode == SslMode::Disable { ENCRYPT_NOT_SUPPORTED } else { ENCRYPT_REQUIRED };
        let (socket, offered) = prelogin(host, port, wanted).await?;
        let stream = match (offered, tls.mode) {
            (ENCRYPT_ON | ENCRYPT_REQUIRED, _) => Either::Right(Box::new(secure(socket, tls, certificate_name).await?)),
            (ENCRYPT_OFF | ENCRYPT_NOT_SUPPORTED, SslMode::Disable) => Either::Left(socket),
            // SQL Server closes a connection that demanded TLS if it has none, so this takes a new one.
            (ENCRYPT_OFF | ENCRYPT_NOT_SUPPORTED, SslMode::Prefer) => {
                Either::Left(prelogin(host, port, ENCRYPT_NOT_SUPPORTED).await?.0)
            }
            (ENCRYPT_OFF | ENCRYPT_NOT_SUPPORTED, _) => return Err(socket::no_tls()),
            _ => return Err(not_sql_server()),
        };
        Ok(Self { stream, local_answer: NOTHING_TO_NEGOTIATE })
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.stream, Either::Right(_))
    }
}

/// Connects and asks for `encryption`. Returns the socket and what the server offers.
async fn prelogin(host: &str, port: u16, encryption: u8) -> Result<(TcpStream, u8)> {
    // Each option has its offset and length here, and its value after the terminator.
    #[rustfmt::skip]
    let request = [
        VERSION, 0, 26, 0, 6, ENCRYPTION, 0, 32, 0, 1, INSTANCE, 0, 33, 0, 1, THREAD_ID, 0, 34, 0, 4, MARS, 0, 38, 0, 1,
        TERMINATOR,
        1, 0, 0, 0, 0, 0, encryption, 0, 0, 0, 0, 0, 0,
    ];
    let mut socket = socket::connect((host, port)).await?;
    send(&mut socket, &request).await?;
    let answer = receive(&mut socket).await?;
    let mut options = answer.as_chunks::<5>().0.iter().take_while(|option| option[0] != TERMINATOR);
    let option = options.find(|option| option[0] == ENCRYPTION).ok_or_else(not_sql_server)?;
    let offset = u16::from_be_bytes([option[1], option[2]]);
    let offered = *answer.get(usize::from(offset)).ok_or_else(not_sql_server)?;
    Ok((socket, offered))
}

async fn secure(mut socket: TcpStream, tls: &Tls, certificate_name: &str) -> Result<TlsStream<TcpStream>> {
    let name = server_name(certificate_name)?;
    let mut config = (*tls.config).clone();
    // Always the full handshake, as `tiberius` does it.
    config.resumption = Resumption::disabled();
    let config = Arc::new(config);
    let secured = async {
        let mut connection = ClientConnection::new(Arc::clone(&config), name.clone()).map_err(io::Error::other)?;
        handshake(&mut socket, &mut connection).await?;
        TlsConnector::from(config).connect_with(name, socket, |unused| *unused = connection).await
    };
    secured.await.map_err(|cause| handshake_error(&cause))
}

/// SQL Server's handshake travels inside PRELOGIN packets. Only afterwards does TLS carry the packets.
async fn handshake(socket: &mut TcpStream, connection: &mut ClientConnection) -> io::Result<()> {
    loop {
        let mut outgoing = Vec::new();
        while connection.wants_write() {
            connection.write_tls(&mut outgoing)?;
        }
        if !outgoing.is_empty() {
            send(socket, &outgoing).await?;
        }
        if !connection.is_handshaking() {
            return Ok(());
        }
        let incoming = receive(socket).await?;
        let mut unread = incoming.as_slice();
        while !unread.is_empty() {
            if connection.read_tls(&mut unread)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            connection.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

async fn send(socket: &mut TcpStream, payload: &[u8]) -> io::Result<()> {
    let [high, low] = u16::try_from(HEADER_BYTES + payload.len()).map_err(io::Error::other)?.to_be_bytes();
    socket.write_all(&[&[PRELOGIN, END_OF_MESSAGE, high, low, 0, 0, 0, 0], payload].concat()).await
}

/// The payload of one packet.
async fn receive(socket: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut header = [0; HEADER_BYTES];
    socket.read_exact(&mut header).await?;
    let length = usize::from(u16::from_be_bytes([header[2], header[3]]));
    if !matches!(header[0], ANSWER | PRELOGIN) || length < HEADER_BYTES {
        return Err(io::Error::other("the answer is not SQL Server's"));
    }
    let mut payload = vec![0; length - HEADER_BYTES];
    socket.read_exact(&mut payload).await?;
    Ok(payload)
}

fn not_sql_server() -> Error {
    Error::unavailable("The server does not answer as SQL Server does").hint("Check the host and port in the URL.")
}

impl AsyncRead for Transport {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.local_answer.is_empty() {
            return Pin::new(&mut self.stream).poll_read(cx, buffer);
        }
        Pin::new(&mut self.local_answer).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Transport {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if self.local_answer.is_empty() {
            return Pin::new(&mut self.stream).poll_write(cx, bytes);
        }
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
