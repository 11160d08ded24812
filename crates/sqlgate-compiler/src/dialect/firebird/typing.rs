//! How Firebird types expressions.

use crate::dialect::{MixedText, Typing};
use crate::types::Family::*;

pub static TYPING: Typing = Typing {
    integer_quotient: Integer,
    fraction_literal: Decimal,
    exponent_literal: Float,
    integer_sum: Some(Integer),
    integer_average: Integer,
    integer_rounded: Integer,
    date_difference: Integer,
    timestamp_difference: Decimal,
    days_keep_dates: false,
    plus_concatenates: false,
    mixed_text: MixedText::Wins,
};
