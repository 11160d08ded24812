//! Writes from call to commit, on every engine.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod batches;
mod cascades;
mod decisions;
mod failures;
mod forms;
mod people;
mod privileges;
mod questions;
mod races;
mod random;
mod records;
mod rules;
mod shop;
mod translated;
mod values;
