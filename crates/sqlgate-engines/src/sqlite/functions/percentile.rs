//! <https://sqlite.org/percentile.html>, as aggregates and as window functions.

use rusqlite::functions::{Aggregate, Context, WindowAggregate};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};

use super::PURE;
use super::maths::real;
use crate::sqlite::heap::MemoryReservation;

pub(super) fn register(db: &Connection) -> Result<()> {
    let continuous = |name, whole| Percentile { name, whole, discrete: false };
    let discrete = Percentile { name: "percentile_disc", whole: 1.0, discrete: true };
    db.create_window_function("median", 1, PURE, continuous("median", 1.0))?;
    [continuous("percentile", 100.0), continuous("percentile_cont", 1.0), discrete]
        .into_iter()
        .try_for_each(|function| db.create_window_function(function.name, 2, PURE, function))
}

#[derive(Clone, Copy)]
struct Percentile {
    name: &'static str,
    /// The second argument that means the largest value.
    whole: f64,
    /// It gives one of the values, and never interpolates.
    discrete: bool,
}

#[derive(Default)]
struct Sample {
    fraction: Option<f64>,
    values: Vec<f64>,
    memory: MemoryReservation,
}

impl Percentile {
    fn error(self, problem: &str) -> Error {
        Error::UserFunctionError(format!("{}() {problem}", self.name).into())
    }

    fn input(self, context: &Context<'_>) -> Result<Option<f64>> {
        match context.get_raw(0) {
            ValueRef::Text(_) | ValueRef::Blob(_) => Err(self.error("takes only numbers")),
            ValueRef::Real(x) if x.is_infinite() => Err(self.error("takes only finite numbers")),
            value => Ok(real(value)),
        }
    }

    fn result(self, sample: &mut Sample) -> Option<f64> {
        // In a window it is nearly sorted already, which this sort takes in linear time.
        sample.values.sort_by(f64::total_cmp);
        let rank = sample.fraction? * sample.values.len().checked_sub(1)? as f64;
        #[expect(clippy::cast_possible_truncation, reason = "it lies between two indexes")]
        let below = rank as usize;
        let low = *sample.values.get(below)?;
        let high = sample.values.get(below + 1).filter(|_| !self.discrete);
        Some(high.map_or(low, |high| low + (high - low) * rank.fract()))
    }
}

impl Aggregate<Sample, Option<f64>> for Percentile {
    fn init(&self, _: &mut Context<'_>) -> Result<Sample> {
        Ok(Sample::default())
    }

    fn step(&self, context: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        let fraction = if context.len() == 1 { Some(0.5) } else { real(context.get_raw(1)).map(|p| p / self.whole) };
        let fraction = fraction
            .filter(|fraction| (0.0..=1.0).contains(fraction))
            .ok_or_else(|| self.error(&format!("takes a second argument from 0 to {}", self.whole)))?;
        if (*sample.fraction.get_or_insert(fraction) - fraction).abs() > 0.001 {
            return Err(self.error("takes the same second argument for all rows"));
        }
        if sample.values.len() == sample.values.capacity() {
            let capacity = sample.values.len() * 3 / 2 + 8;
            sample.memory = MemoryReservation::of(capacity * size_of::<f64>())?;
            sample.values.reserve_exact(capacity - sample.values.len());
        }
        sample.values.extend(self.input(context)?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, mut sample: Option<Sample>) -> Result<Option<f64>> {
        self.value(sample.as_mut())
    }
}

impl WindowAggregate<Sample, Option<f64>> for Percentile {
    fn value(&self, sample: Option<&mut Sample>) -> Result<Option<f64>> {
        Ok(sample.and_then(|sample| self.result(sample)))
    }

    fn inverse(&self, context: &mut Context<'_>, sample: &mut Sample) -> Result<()> {
        let leaving = self.input(context)?;
        if let Some(index) = sample.values.iter().position(|value| Some(*value) == leaving) {
            sample.values.remove(index);
        }
        Ok(())
    }
}
