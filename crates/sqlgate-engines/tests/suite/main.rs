//! One suite for every engine, run on real servers. What only one engine has is in a module named for it.

#![expect(clippy::unwrap_used, clippy::panic, reason = "the helpers of tests fail as tests do")]

mod caps;
mod catalog;
mod effects;
mod firebird;
mod mysql;
mod postgres;
mod recovery;
mod settings;
mod sqlite;
mod sqlserver;
mod stopping;
mod support;
mod tls;
mod transactions;
mod values;
mod write_facts;
