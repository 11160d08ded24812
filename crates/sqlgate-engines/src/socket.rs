//! Opens a TCP connection to a server, and upgrades it to TLS.

use std::io;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::endpoint::Endpoint;
use crate::error::{Error, Result};
use crate::tls;

const KEEPALIVE: Duration = Duration::from_secs(60);

pub(crate) async fn connect(address: impl ToSocketAddrs) -> Result<TcpStream> {
    let socket = TcpStream::connect(address).await.map_err(unreachable)?;
    socket.set_nodelay(true)?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(socket)
}

pub(crate) async fn secure(socket: TcpStream, endpoint: &Endpoint) -> Result<TlsStream<TcpStream>> {
    let name = tls::server_name(&endpoint.host)?;
    let stream = TlsConnector::from(endpoint.tls.config.clone()).connect(name, socket).await;
    stream.map_err(|cause| tls::handshake_error(&cause))
}

pub(crate) fn unreachable(cause: io::Error) -> Error {
    Error::unavailable(format!("The database cannot be reached: {cause}"))
        .hint("Check that the server is running, and the host and port in the URL.")
}

pub(crate) fn no_tls() -> Error {
    Error::unavailable("The server does not offer TLS, which this connection demands")
        .hint(format!("Turn TLS on in the server. {}", tls::WITHOUT_ENCRYPTION))
}
