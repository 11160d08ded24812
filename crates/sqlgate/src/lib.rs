//! An MCP server that lets AI agents use a real database without trusting their SQL.
//!
//! Besides the `sqlgate` program, this is a library. An [`App`] gives an axum `Router` that a host can mount:
//!
//! ```no_run
//! # async fn host() -> anyhow::Result<()> {
//! let app = sqlgate::App::start(sqlgate::Config::load("sqlgate.toml".as_ref())?).await?;
//! let router = axum::Router::new().nest("/sql", app.router());
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, router).await?;
//! app.stop().await;
//! # Ok(())
//! # }
//! ```

mod api;
mod app;
pub mod cli;
pub mod config;
mod console;
mod http;
mod mcp;

pub use app::App;
pub use config::Config;
pub use sqlgate_admin as admin;
pub use sqlgate_gateway as gateway;
