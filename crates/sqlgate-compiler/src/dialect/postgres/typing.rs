//! How PostgreSQL types expressions.

use crate::dialect::{MixedText, Typing};
use crate::types::Family::*;

pub static TYPING: Typing = Typing {
    integer_quotient: Integer,
    fraction_literal: Decimal,
    exponent_literal: Decimal,
    integer_sum: None,
    integer_average: Decimal,
    integer_rounded: Float,
    date_difference: Integer,
    timestamp_difference: Interval,
    days_keep_dates: false,
    plus_concatenates: false,
    mixed_text: MixedText::Converts,
};
