//! The database drivers of sqlgate.
