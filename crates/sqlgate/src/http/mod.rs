//! HTTP below the routes: accepting connections, timing out slow clients, and the `Host` check.

mod hosts;
mod server;
mod stall;

pub(crate) use hosts::{Hosts, check_host};
pub(crate) use server::{Routes, serve};

/// The address that a request came from, which behind a proxy is the proxy's.
pub(crate) fn peer_address(request: &axum::http::request::Parts) -> Option<std::net::IpAddr> {
    request.extensions.get::<axum::extract::ConnectInfo<std::net::SocketAddr>>().map(|peer| peer.ip())
}
