//! Reads the server's errors. Their detail, hint and context are dropped: they quote rows and name hidden objects.

use super::wire::Fields;
use crate::error::{Class, Error};

/// Reads the body of an ErrorResponse.
pub(super) fn parse(body: &[u8]) -> Error {
    let mut fatal = false;
    let mut code = String::new();
    let mut message = String::new();
    let mut fields = Fields(body);
    while let Ok([kind]) = fields.array() {
        let value = fields.text();
        match kind {
            b'S' | b'V' => fatal |= value == "FATAL" || value == "PANIC",
            b'C' => code = value.into_owned(),
            b'M' => message = value.into_owned(),
            _ => {}
        }
    }
    let class = match code.as_str() {
        _ if fatal => Class::Unavailable,
        // PostgreSQL has one code for a timeout and a cancellation.
        "57014" if message.contains("statement timeout") => Class::Timeout,
        "57014" => Class::Cancelled,
        "55P03" => Class::LockTimeout,
        "40001" | "40P01" => Class::Conflict,
        "40003" => Class::Unavailable,
        _ if code.starts_with("23") => Class::Constraint,
        _ => Class::Other,
    };
    let error = Error::engine(class, &code, message);
    match code.as_str() {
        "28P01" => error.hint("Check the user and the password."),
        "28000" => error.hint("Check the user, sslmode and the server's pg_hba.conf."),
        "3D000" => error.hint("Check the database's name in the URL."),
        "53300" => error.hint("Lower pool_size, or raise the server's connection limit."),
        "53400" if error.message.contains("temp_file_limit") => error
            .hint("Sort, group or join fewer rows. An administrator can set another temp_file_limit for the login."),
        _ => error,
    }
}
