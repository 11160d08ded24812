//! The byte stream to a PostgreSQL server, with TLS negotiated as `sslmode` says.
//!
//! The admin store connects through this too, so it is built even without the `postgres` feature.

use std::net::SocketAddr;
use std::path::Path;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::driver::Finding;
use crate::endpoint::{Endpoint, Target};
use crate::error::{Error, Result};
use crate::socket;
use crate::tls::{SslMode, TlsRules};

const DEFAULT_PORT: u16 = 5432;
const OPTIONS: &[&str] = &["application_name", "channel_binding", "connect_timeout", "options"];
const TLS: TlsRules = TlsRules { mode_variable: Some("PGSSLMODE"), channel_binding: true, ..TlsRules::USUAL };

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// An open stream, before any login.
pub(crate) struct Transport {
    pub stream: Box<dyn Stream>,
    /// The address that answered, of the several that a name may have.
    pub peer: Option<SocketAddr>,
    /// Present if the stream is encrypted.
    pub certificate: Option<CertificateDer<'static>>,
}

/// A PostgreSQL URL, for a client that speaks the protocol itself and needs the same TLS rules.
#[derive(Clone)]
pub struct PostgresAddress {
    pub(crate) endpoint: Endpoint,
}

impl PostgresAddress {
    /// Reads the URL. It makes no connection.
    pub fn new(url: &str, ca_file: Option<&Path>) -> Result<Self> {
        Self::parse(Target { url: url.trim(), password: None, ca_file, base_dir: Path::new("") })
    }

    pub(crate) fn parse(target: Target<'_>) -> Result<Self> {
        let mut endpoint = Endpoint::parse(target, DEFAULT_PORT, OPTIONS, TLS)?;
        // libpq's defaults.
        if endpoint.user.is_empty() {
            endpoint.user = std::env::var("USER").or_else(|_| std::env::var("USERNAME")).map_err(|_| {
                Error::settings("The database URL names no user").hint("Write it as postgres://user@host/database.")
            })?;
        }
        if endpoint.database.is_empty() {
            endpoint.database = endpoint.user.clone();
        }
        Ok(Self { endpoint })
    }

    /// The login.
    pub fn user(&self) -> &str {
        &self.endpoint.user
    }

    /// Its password, if the URL has one.
    pub fn password(&self) -> Option<&str> {
        self.endpoint.password.as_deref()
    }

    /// The database to open.
    pub fn database(&self) -> &str {
        &self.endpoint.database
    }

    /// The URL's `options`, for the start-up message.
    pub fn options(&self) -> Option<&str> {
        self.endpoint.options.get("options").map(String::as_str)
    }

    /// A warning if the URL lets someone on the network pose as the server.
    pub fn transport_finding(&self) -> Option<Finding> {
        self.endpoint.transport_finding(self.endpoint.tls.mode > SslMode::Disable)
    }

    /// A stream that is ready for the start-up message.
    pub async fn connect(&self) -> Result<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        Ok(self.open(None).await?.stream)
    }

    /// Opens a stream to the host, or to `peer` if given.
    pub(crate) async fn open(&self, peer: Option<SocketAddr>) -> Result<Transport> {
        let Endpoint { host, port, tls, .. } = &self.endpoint;
        #[cfg(unix)]
        if host.starts_with('/') {
            let socket = tokio::net::UnixStream::connect(format!("{host}/.s.PGSQL.{port}")).await;
            return Ok(Transport {
                stream: Box::new(socket.map_err(socket::unreachable)?),
                peer: None,
                certificate: None,
            });
        }
        let mut socket = self.dial(peer).await?;
        let peer = Some(socket.peer_addr()?);
        let plain = |socket: TcpStream| Ok(Transport { stream: Box::new(socket), peer, certificate: None });
        if tls.mode == SslMode::Disable {
            return plain(socket);
        }
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request).await?;
        // Exactly one byte is read, so nothing sent in the clear can pass for part of the encrypted stream.
        match socket.read_u8().await? {
            b'S' => {}
            b'N' if tls.mode == SslMode::Prefer => return plain(socket),
            b'N' => return Err(socket::no_tls()),
            _ => return Err(not_postgres()),
        }
        let stream = socket::secure(socket, &self.endpoint).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).cloned();
        Ok(Transport { stream: Box::new(stream), peer, certificate })
    }

    async fn dial(&self, peer: Option<SocketAddr>) -> Result<TcpStream> {
        match peer {
            Some(peer) => socket::connect(peer).await,
            None => socket::connect((self.endpoint.host.as_str(), self.endpoint.port)).await,
        }
    }
}

#[cold]
pub(crate) fn not_postgres() -> Error {
    Error::unavailable("The server's answer is not PostgreSQL's protocol").hint("Check the host and port in the URL.")
}
