//! `sqlgate serve`.

use std::process::ExitCode;

use anyhow::Context;
use clap::Args;
use tokio::net::TcpListener;

use super::output::print;
use super::{ConfigFile, stop_signal};
use crate::{App, Config};

#[derive(Args)]
#[command(after_help = "Logs go to standard error; SQLGATE_LOG=debug shows more. SIGTERM and Ctrl-C stop it cleanly.")]
pub(super) struct Serve {
    #[command(flatten)]
    file: ConfigFile,
    /// The address to listen on, in place of the file's `listen`. Port 0 takes a free one
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let config = self.file.load_or_default()?;
        let listener = bind(self.listen.as_deref().unwrap_or(&config.listen)).await?;
        serve(config, listener, async |_| Ok(())).await
    }
}

pub(super) async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} (--listen sets another)"))
}

/// Serves until a signal to stop. `started` runs once all is ready.
pub(super) async fn serve(
    mut config: Config,
    listener: TcpListener,
    started: impl AsyncFnOnce(&App) -> anyhow::Result<()>,
) -> anyhow::Result<ExitCode> {
    let (stop, address) = (stop_signal()?, listener.local_addr()?);
    config.listen = address.to_string();
    let app = App::start(config).await?;
    tracing::info!("listening on http://{address}");
    if app.gateway().registry().settings().keys.is_empty() {
        tracing::warn!("there are no keys yet, so no client can connect; `sqlgate demo` shows an example");
    }
    started(&app).await?;
    offer_claim(&app).await?;
    app.serve(listener, stop).await;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

/// The link goes to standard output, since logs are often shipped to where more people read them.
async fn offer_claim(app: &App) -> anyhow::Result<()> {
    if let Some(link) = app.gateway().claim_link().await? {
        let url = link.url(&app.config().base_url());
        print(format!("\nCreate the first administrator within an hour, at:\n\n  {url}\n"))?;
    }
    Ok(())
}
