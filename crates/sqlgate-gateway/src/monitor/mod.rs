//! What operators see of a running gateway: Prometheus metrics and OTLP traces. Neither holds SQL or a value.

mod counts;
mod metrics;
mod otlp;
pub(crate) mod trace;

pub(crate) use counts::{CallCounts, Counts, Tool};
pub use otlp::TraceSettings;
pub use trace::TraceParent;
