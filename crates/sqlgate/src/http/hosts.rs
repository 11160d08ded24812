//! The `Host` check, which keeps a web page from reaching this server through a name of its own (DNS rebinding).

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Config;

/// The names that this server answers under.
pub(crate) struct Hosts {
    names: Vec<String>,
    public_origin: Option<String>,
}

impl Hosts {
    pub fn new(config: &Config) -> Self {
        let public = config.public_url.as_ref();
        let names =
            ["localhost", without_port(&config.listen)].into_iter().chain(public.and_then(|url| url.host_str()));
        Self {
            names: names.map(String::from).chain(config.allowed_hosts.iter().cloned()).collect(),
            public_origin: public.map(|url| url.origin().ascii_serialization()),
        }
    }

    /// The refusal of a request for another name. An address needs no listing, since no page can rebind one.
    pub fn refusal(&self, request: &Parts) -> Option<Response> {
        let name = without_port(authority(request));
        let known = name.parse::<IpAddr>().is_ok() || self.names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let advice = "This server does not answer under that host name. Set public_url or allowed_hosts.\n";
        (!known).then(|| (StatusCode::FORBIDDEN, advice).into_response())
    }

    /// Whether `origin` is this server's own, for a request whose host is known.
    pub fn is_own_origin(&self, origin: &str, request: &Parts) -> bool {
        let same_host = origin.split_once("://").is_some_and(|(_, host)| host.eq_ignore_ascii_case(authority(request)));
        same_host || self.public_origin.as_ref().is_some_and(|public| public.eq_ignore_ascii_case(origin))
    }
}

/// The check as a layer.
pub(crate) async fn check_host(State(hosts): State<Arc<Hosts>>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    match hosts.refusal(&parts) {
        Some(refusal) => refusal,
        None => next.run(Request::from_parts(parts, body)).await,
    }
}

/// HTTP/2, which a host application may speak, carries it in the URI.
fn authority(request: &Parts) -> &str {
    let header = request.headers.get(HOST).and_then(|host| host.to_str().ok());
    header.or_else(|| request.uri.authority().map(|authority| authority.as_str())).unwrap_or_default()
}

fn without_port(authority: &str) -> &str {
    let name = match authority.strip_prefix('[') {
        Some(address) => address.split(']').next(),
        None => authority.split(':').next(),
    };
    name.unwrap_or_default()
}
