//! HTTP below the routes: accepting connections, timing out slow clients, and the `Host` check.

mod hosts;
mod server;
mod stall;

pub(crate) use hosts::{Hosts, check_host};
pub(crate) use server::{Routes, serve};
