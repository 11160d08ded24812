//! The query and write paths of sqlgate, free of any transport.
