//! What the approval side gets from running a batch.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlgate_engines::Transaction;

use super::session::Stop;
use super::{Intent, Previewed, Turn};
use crate::approval::{Receipt, Rehearsal};
use crate::{Key, ToolError};

pub(crate) struct Staged {
    pub transaction: Transaction,
    pub returned: Vec<Option<Box<RawValue>>>,
    pub generated_keys: Vec<Vec<serde_json::Map<String, serde_json::Value>>>,
    pub receipt: ExactReceipt,
    pub errors: ErrorPolicy,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExactReceipt {}

impl ExactReceipt {
    pub fn shown(&self) -> Receipt {
        Receipt { statements: Vec::new(), trigger_writes: None }
    }
}

pub(crate) struct Unwritten {
    pub error: ToolError,
    pub detail: Option<String>,
    pub revision: Option<Previewed>,
}

impl From<ToolError> for Unwritten {
    fn from(error: ToolError) -> Self {
        Self { error, detail: None, revision: None }
    }
}

pub(crate) struct ErrorPolicy {
    intent: Intent,
    key: Arc<Key>,
}

impl ErrorPolicy {
    pub fn unwritten(&self, error: sqlgate_engines::Error) -> Unwritten {
        let (error, detail) = self.intent.discreet(&self.key, error);
        let mut error = ToolError::from(error);
        let advice = error.hint.take().map(|hint| format!(" {hint}")).unwrap_or_default();
        error.hint =
            Some(format!("Nothing was written. Another try needs a new approval, so leave requestId out.{advice}"));
        Unwritten { detail, ..error.into() }
    }
}

pub(crate) fn stale(message: &str) -> ToolError {
    Stop::Stale(message.into()).into()
}

impl Intent {
    pub async fn stage(&self, key: &Arc<Key>, _tool: &str, _turn: &mut Option<Turn>) -> Result<Staged, Box<Unwritten>> {
        let errors = ErrorPolicy { intent: self.clone(), key: Arc::clone(key) };
        match self.apply(key).await {
            Ok(super::intent::Staged { transaction, returned }) => {
                Ok(Staged { transaction, returned, generated_keys: Vec::new(), receipt: ExactReceipt {}, errors })
            }
            Err(Stop::Engine(error)) => Err(Box::new(errors.unwritten(error))),
            Err(stop) => Err(Box::new(ToolError::from(stop).into())),
        }
    }

    pub async fn rehearse(&self, key: &Arc<Key>, turn: &mut Option<Turn>) -> Rehearsal {
        match self.stage(key, "", turn).await {
            Ok(staged) => {
                staged.transaction.rollback().await;
                Rehearsal { receipt: Some(staged.receipt.shown()), difference: None, error: None }
            }
            Err(unwritten) => Rehearsal { receipt: None, difference: None, error: Some(unwritten.error) },
        }
    }
}
