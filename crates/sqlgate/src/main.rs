//! The `sqlgate` program.

mod allocator;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    #[cfg(feature = "sqlite")]
    #[expect(unsafe_code, reason = "SQLite's allocator can be set only before other threads use it")]
    unsafe {
        sqlgate_engines::count_sqlite_memory();
    }
    sqlgate::cli::main()
}
