//! The accept loop. It is our own because axum's sets no timeouts and waits for ever when asked to stop.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::stall::StallGuard;
use crate::mcp::Endpoint;

/// How long running calls may go on after a request to stop. Docker kills a process after ten seconds.
const DRAIN: Duration = Duration::from_secs(5);

/// Bounds a request's headers, which are read before anyone is authenticated.
const MAX_BUFFER: usize = 64 << 10;

pub(crate) struct Routes {
    /// Reached without the router, whose clones and boxes are a large part of a lookup's cost.
    pub mcp: Arc<Endpoint>,
    pub others: Router,
}

impl Routes {
    async fn answer(self: Arc<Self>, mut request: Request<Incoming>, peer: SocketAddr) -> Result<Response, Infallible> {
        request.extensions_mut().insert(ConnectInfo(peer));
        if request.uri().path() == "/mcp" {
            return Ok(self.mcp.handle(request.map(Body::new)).await);
        }
        Box::pin(TowerToHyperService::new(self.others.clone()).call(request)).await
    }
}

/// Serves until `stop` completes and the running calls have finished or been cancelled.
pub(crate) async fn serve(
    mut listener: TcpListener,
    routes: Routes,
    timeout: Duration,
    stop: impl Future<Output = ()>,
) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(MAX_BUFFER);
    let (routes, graceful, mut connections, mut stop) =
        (Arc::new(routes), GracefulShutdown::new(), JoinSet::new(), pin!(stop));
    loop {
        let (socket, peer) = tokio::select! {
            accepted = Listener::accept(&mut listener) => accepted,
            Some(_) = connections.join_next() => continue,
            () = &mut stop => break,
        };
        // It fails only on a socket that is already closed.
        socket.set_nodelay(true).ok();
        let routes = Arc::clone(&routes);
        let service = service_fn(move |request| Arc::clone(&routes).answer(request, peer));
        connections
            .spawn(graceful.watch(http.serve_connection(TokioIo::new(StallGuard::new(socket, timeout)), service)));
    }
    drop(listener);
    routes.mcp.drain();
    if tokio::time::timeout(DRAIN, graceful.shutdown()).await.is_err() {
        tracing::warn!("cancelling the calls that are still running");
    }
    connections.shutdown().await;
}
