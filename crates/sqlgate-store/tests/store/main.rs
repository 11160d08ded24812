//! The store's suite. Each test runs on SQLite, on PostgreSQL, and on PostgreSQL through PgBouncer.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

/// Makes a test on each backend of each `async fn(Place)` named.
macro_rules! on_backends {
    ($($test:ident),+ $(,)?) => {
        mod on {
            $(async fn $test(engine: sqlgate_testkit::Engine) { super::$test(crate::place::Place::new(engine).await).await })+
            sqlgate_testkit::on_engines!([sqlite, postgres, pgbouncer]: $($test),+);
        }
    };
}

mod audit;
mod opening;
mod place;
mod purge;
mod queues;
mod records;
