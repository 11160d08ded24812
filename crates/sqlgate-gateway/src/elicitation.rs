//! What a transport can do to put a question to the client's user. The form has one boolean, `approve`.

use async_trait::async_trait;

/// How the client of one call can be asked.
#[derive(Clone, Default)]
pub enum Elicitation<'a> {
    /// It did not declare the ability, or it is no MCP client.
    #[default]
    Unavailable,
    /// It is asked while the call waits.
    Live(&'a dyn Prompter),
    /// It is asked by replying [`Reply::Ask`](crate::Reply::Ask), and then repeats the call.
    RoundTrip,
    /// This is that repeated call.
    Answered {
        /// What the client says that the `state` of the question was.
        state: &'a str,
        /// What it says that its user answered.
        answer: Answer,
    },
}

/// Asks the user of a connected client.
#[async_trait]
pub trait Prompter: Send + Sync {
    /// Shows `message` and waits, for as long as it takes. Dropping the future withdraws the question.
    async fn ask(&self, message: String) -> Answer;
}

/// What a client reports of its user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The form was accepted with `approve` exactly `true`.
    Approved,
    /// Any other answer: declined, cancelled, empty or malformed.
    Rejected,
    /// The client failed to ask, for this reason.
    Failed(String),
}
