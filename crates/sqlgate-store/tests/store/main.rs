//! The store's suite. Each test runs on SQLite and on PostgreSQL.
#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

/// Makes a test on each backend of each `async fn(Place)` named.
macro_rules! on_both {
    ($($test:ident),+ $(,)?) => {
        mod sqlite {
            $(#[tokio::test] async fn $test() { super::$test(crate::place::Place::sqlite()).await })+
        }
        mod postgres {
            $(#[tokio::test] #[ignore = "needs PostgreSQL"]
            async fn $test() { super::$test(crate::place::Place::postgres().await).await })+
        }
    };
}

mod audit;
mod opening;
mod place;
mod queues;
mod records;
