//! MCP over standard input and output, for one key.

use std::sync::Arc;

use rmcp::service::{ServerInitializeError, serve_server_with_ct};
use rmcp::transport::io::stdio_pipes;
use sqlgate_gateway::{Credential, Gateway};
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::lines::Lines;

/// Serves until the client closes its end or `stop` is cancelled.
pub(crate) async fn serve_stdio(
    gateway: Arc<Gateway>,
    credential: Credential,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let (input, output) = stdio_pipes();
    let transport = Lines::new(input, output);
    match serve_server_with_ct(Handler { gateway, credential: Some(credential) }, transport, stop).await {
        Ok(running) => Ok(running.waiting().await.map(drop)?),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
