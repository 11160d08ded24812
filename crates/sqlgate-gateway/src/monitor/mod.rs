//! What operators see of a running gateway: Prometheus metrics and OTLP traces. Neither holds SQL or a value.

mod counts;
mod otlp;
pub(crate) mod trace;

pub(crate) use self::counts::{BOUNDS, CallCounts, Counts, Tool, ToolCounts};
pub use self::otlp::TraceSettings;
pub use self::trace::TraceParent;
pub(crate) use self::trace::Tracer;
