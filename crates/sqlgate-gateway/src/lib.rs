//! The query and write paths of sqlgate. MCP, the command line and the console all call tools through a
//! [`Gateway`], which knows no transport.

pub mod approval;
mod arguments;
pub mod audit;
mod call;
mod compiling;
mod control;
mod custom;
mod discovery;
mod dry_run;
pub mod elicitation;
mod error;
mod gateway;
pub mod identity;
mod limits;
pub mod management;
pub mod monitor;
pub mod outbox;
mod query;
mod record;
mod registry;
mod semantic;
pub mod settings;
mod shared_limits;
mod source;
pub mod tools;
mod write;

pub use call::{Call, Channel, Reply, UNKNOWN_TOOL};
pub use control::Setup;
pub use error::ToolError;
pub use gateway::{Caller, Credential, Gateway, StartError};
pub use limits::{Limiter, Place};
pub use query::Query;
pub use registry::{Key, Registry};
pub use shared_limits::RedisUrl;
pub use source::Source;
