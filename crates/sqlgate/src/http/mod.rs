//! HTTP below the routes: accepting connections, TLS, timing out slow clients, and the `Host` check.

mod deadline;
mod hosts;
mod seats;
mod server;
mod stall;
mod tls;

pub(crate) use deadline::TOO_SLOW;
pub(crate) use hosts::{Hosts, check_host};
pub(crate) use seats::Seat;
pub(crate) use server::{Routes, serve};
pub(crate) use tls::Tls;

/// The address that a request came from, which behind a proxy is the proxy's.
pub(crate) fn peer_address(request: &axum::http::request::Parts) -> Option<std::net::IpAddr> {
    request.extensions.get::<axum::extract::ConnectInfo<std::net::SocketAddr>>().map(|peer| peer.ip())
}
