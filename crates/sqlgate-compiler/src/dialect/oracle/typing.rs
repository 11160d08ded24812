//! How Oracle types expressions.

use crate::dialect::{MixedText, Typing};
use crate::types::Family::*;

pub static TYPING: Typing = Typing {
    integer_quotient: Decimal,
    fraction_literal: Decimal,
    exponent_literal: Decimal,
    integer_sum: Some(Integer),
    integer_average: Decimal,
    integer_rounded: Integer,
    date_difference: Decimal,
    timestamp_difference: Unknown,
    days_keep_dates: true,
    plus_concatenates: false,
    mixed_text: MixedText::Converts,
};
