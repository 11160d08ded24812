//! How MySQL types expressions.

use crate::dialect::{MixedText, Typing};
use crate::types::Family::*;

pub static TYPING: Typing = Typing {
    integer_quotient: Decimal,
    fraction_literal: Decimal,
    exponent_literal: Float,
    integer_sum: Some(Decimal),
    integer_average: Decimal,
    integer_rounded: Integer,
    date_difference: Unknown,
    timestamp_difference: Unknown,
    days_keep_dates: true,
    plus_concatenates: false,
    mixed_text: MixedText::Wins,
};
