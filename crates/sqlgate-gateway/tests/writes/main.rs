//! Writes from call to commit, on every engine.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod batches;
mod cascades;
mod decisions;
mod failures;
mod forms;
mod people;
mod previewed_again;
mod privileges;
mod questions;
mod races;
mod random;
mod receipts;
mod records;
mod rehearsed;
mod revised;
mod rules;
mod shop;
mod translated;
mod unasked;
mod values;
