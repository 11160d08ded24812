//! The functions that mean the same in every dialect that has them.

use super::construct::*;
use super::meaning::Meaning;

pub const CONSTRUCTS: &[(&str, Construct)] = &[
    ("nullif", Construct::Logic(Logic::NullIf)),
    ("abs", Construct::Number(Number::Abs)),
    ("sign", Construct::Number(Number::Sign)),
    ("floor", Construct::Number(Number::Floor)),
    ("sqrt", Construct::Number(Number::Real(Meaning::Sqrt, 1))),
    ("exp", Construct::Number(Number::Real(Meaning::Exp, 1))),
    ("sin", Construct::Number(Number::Real(Meaning::Sin, 1))),
    ("cos", Construct::Number(Number::Real(Meaning::Cos, 1))),
    ("tan", Construct::Number(Number::Real(Meaning::Tan, 1))),
    ("asin", Construct::Number(Number::Real(Meaning::Asin, 1))),
    ("acos", Construct::Number(Number::Real(Meaning::Acos, 1))),
    ("atan", Construct::Number(Number::Real(Meaning::Atan, 1))),
    ("replace", Construct::Text(Text::Replace)),
    ("trim", Construct::Text(Text::Trim(Side::Both))),
    ("sum", Construct::Aggregate(Aggregate::Sum)),
    ("avg", Construct::Aggregate(Aggregate::Average)),
    ("min", Construct::Aggregate(Aggregate::Min)),
    ("max", Construct::Aggregate(Aggregate::Max)),
    ("row_number rank dense_rank ntile percent_rank cume_dist", Construct::Window(Window::Place)),
    ("lag lead", Construct::Window(Window::Neighbour)),
    ("first_value last_value nth_value", Construct::Window(Window::InFrame)),
    ("coalesce", Construct::Logic(Logic::Coalesce)),
    ("count", Construct::Aggregate(Aggregate::Count(8))),
];
