//! Parses, binds, authorizes and renders untrusted SQL for six database engines.
