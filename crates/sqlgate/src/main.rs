//! The `sqlgate` program.

mod allocator;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

#[expect(unsafe_code, reason = "SQLite's allocator can be set only before other threads use it")]
fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    unsafe { sqlgate_engines::count_sqlite_memory() };
    sqlgate::cli::main()
}
