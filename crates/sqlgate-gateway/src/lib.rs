//! What an agent's call passes. MCP, the command line and the console all call tools through a [`Gateway`], which
//! knows no transport. `docs/architecture.md` maps the modules, none of which import each other in a ring.

mod admission;
pub mod approval;
mod arguments;
pub mod audit;
mod call;
mod catalog;
mod change;
mod compile;
mod custom_tool;
mod discovery;
pub mod elicitation;
mod error;
mod evidence;
mod gateway;
pub mod identity;
pub mod management;
pub mod monitor;
pub mod outbox;
mod query;
pub mod settings;
pub mod tools;

pub use admission::{Admission, CallPermit, Caller, Credential, Key, Limiter, RedisUrl, Registry, Setup, Token};
pub use call::{Call, Channel, Reply};
pub use catalog::Source;
pub use compile::Query;
pub use error::{ErrorCode, ErrorFamily, StartError, ToolError};
pub use gateway::Gateway;
