//! The admin store of sqlgate.
