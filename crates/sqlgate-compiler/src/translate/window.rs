//! Window functions. Named windows are written out in full, since Firebird 3, Oracle before 21 and SQL Server before
//! 2022 lack them.

use super::Translator;
use super::aggregate::AggregateInput;
use super::value::{BIGINT, Emitter, FLOAT, Term, one_of};
use crate::diagnostic::Result;
use crate::dialect::construct::Window as Construct;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Function, Op, Returns};
use crate::tree::bound::{Bound, Expr};
use crate::tree::expr::{Arg, Call, Frame, FrameBound, FrameUnit, Order, Over, Window};
use crate::types::Family;

/// Whether a function's result depends on its window's frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FrameUse {
    /// It does, as for `sum` and `first_value`.
    Read,
    /// It does not, as for `rank` and `lag`.
    Ignored,
}

impl<'a> Translator<'a, '_> {
    /// Translates a call of a function that needs OVER. `None` if this form of the call has no translation.
    pub(super) fn window_function(
        &mut self,
        emitter: Emitter<'a>,
        construct: Construct,
        function: &Function,
        call: &'a Call<'a, Bound>,
    ) -> Result<Option<Term<'a>>> {
        let plain = call.clauses.is_empty() && call.args.iter().all(|arg| matches!(arg, Arg::Value(_) | Arg::Comma));
        let Some(over) = call.over.filter(|_| plain && call.filter.is_none() && !call.distinct) else {
            return Ok(None);
        };
        let frame_use = if construct == Construct::InFrame { FrameUse::Read } else { FrameUse::Ignored };
        let rows = AggregateInput { over: Some(self.over(emitter, over, frame_use)?), ..AggregateInput::all(emitter) };
        let args = call.values().map(|value| self.result_value(value)).collect::<Result<Vec<_>>>()?;
        let counted = usize::from(construct != Construct::Ranking);
        let least = i64::from(construct != Construct::Neighbour);
        if args.get(counted).is_some_and(|count| count.known.is_none_or(|count| count < least)) || args.len() > 3 {
            return Ok(None);
        }
        if let [value, offset, default] = args[..] {
            // MariaDB's LAG and LEAD take no default. `lag(1, offset)` is NULL exactly where there is no such row, so a
            // CASE gives the default there.
            let neighbour = |of: Term<'a>| {
                let listed = [Arg::Value(of.expr), Arg::Comma, Arg::Value(offset.expr)];
                Ok(one_of(rows.apply(function.name, of.ty, &listed, &[of])?, &[of]).or_null())
            };
            let missing = emitter.null_test(Op::IsNull, neighbour(emitter.int(1))?)?;
            return emitter
                .source_case(&[(missing, emitter.as_type_of(default, value)?)], Some(neighbour(value)?))
                .map(Some);
        }
        let listed: Vec<_> = args.iter().flat_map(|arg| [Arg::Comma, Arg::Value(arg.expr)]).skip(1).collect();
        let apply = |ty| rows.apply(function.name, ty, &listed, &args);
        Ok(Some(match (construct, function.returns, &args[..]) {
            (Construct::Ranking, Returns::Fixed(Family::Integer), _) => {
                Term { nullable: false, unsigned: emitter.target.unsigned_results, ..apply(BIGINT)? }
            }
            (Construct::Ranking, Returns::Fixed(family), _) => {
                emitter.float_result_as(Term { nullable: false, ..apply(FLOAT)? }, family)
            }
            (_, _, [value, ..]) if value.family() != Family::Null => one_of(apply(value.ty)?, &[*value]).or_null(),
            _ => return Ok(None),
        }))
    }

    /// Translates what follows OVER.
    pub(super) fn over(
        &mut self,
        emitter: Emitter<'a>,
        over: Over<'a, Bound>,
        frame_use: FrameUse,
    ) -> Result<Over<'a, Bound>> {
        let framed = frame_use == FrameUse::Read;
        let window = self.resolve(emitter, over)?;
        self.windows += 1;
        let before = self.volatile_call_count;
        let mut partition = window.partition_by.iter().map(|key| self.key(key)).collect::<Result<Vec<_>>>()?;
        partition.retain(|key| !key.constant);
        partition = self.grouping_keys(emitter, &partition)?;
        let mut order_by = self.sort_keys(window.order_by)?;
        if self.volatile_call_count > before && framed {
            return Err(emitter.repeats_volatile());
        }
        let frame = window.frame.filter(|_| framed);
        let frame = frame.map(|frame| self.frame(emitter, frame, window.order_by, order_by)).transpose()?.flatten();
        let whole = frame.is_some_and(|frame| frame.unit != FrameUnit::Rows) && order_by.is_empty();
        let needs_order =
            emitter.target.ranks_need_order && (!framed || frame.is_some() || !window.order_by.is_empty()) && !whole;
        if order_by.is_empty() && needs_order {
            let key = self.no_key(emitter)?;
            order_by = emitter.build.slice(&[Order { key, descending: false, nulls_first: None }]);
        }
        let partition_by = emitter.exprs(&partition);
        Ok(Over::Window(emitter.build.alloc(Window {
            base: None,
            partition_by,
            order_by,
            frame: frame.filter(|_| !whole),
        })))
    }

    fn resolve(&self, emitter: Emitter<'a>, over: Over<'a, Bound>) -> Result<Window<'a, Bound>> {
        let mut window = match over {
            Over::Window(window) => *window,
            Over::Named(name) => Window { base: Some(name), partition_by: &[], order_by: &[], frame: None },
        };
        let mut earlier = self.scopes.last().map_or(&[][..], |scope| scope.windows);
        while let Some(name) = window.base {
            emitter.build.meter.charge(earlier.len())?;
            let index = earlier.iter().position(|(own, _)| own.text == name.text);
            let index =
                index.ok_or_else(|| emitter.refuse(Topic::Windows, "A window that is not defined before its use"))?;
            let base = earlier[index].1;
            earlier = &earlier[..index];
            window = Window {
                base: base.base,
                partition_by: if window.partition_by.is_empty() { base.partition_by } else { window.partition_by },
                order_by: if window.order_by.is_empty() { base.order_by } else { window.order_by },
                frame: window.frame.or(base.frame),
            };
        }
        Ok(window)
    }

    /// Translates a frame. `None` if it is the default frame, which need not be written.
    fn frame(
        &mut self,
        emitter: Emitter<'a>,
        frame: Frame<'a, Bound>,
        written: &[Order<'a, Bound>],
        order_by: &[Order<'a, Bound>],
    ) -> Result<Option<Frame<'a, Bound>>> {
        let refused = |what: &str| Err(emitter.refuse(Topic::Windows, what));
        let usual =
            matches!((frame.start, frame.end), (FrameBound::Preceding(None), None | Some(FrameBound::CurrentRow)));
        if usual && frame.unit == FrameUnit::Range && frame.exclude.is_none() {
            return Ok(None);
        }
        let needs = [
            (true, Feature::WindowFrames),
            (frame.unit == FrameUnit::Groups, Feature::GroupsFrame),
            (frame.exclude.is_some(), Feature::FrameExclusion),
        ];
        if let Some((_, feature)) = needs.iter().find(|(needed, feature)| *needed && !emitter.has(*feature)) {
            return refused(&format!("The use of {}", feature.title()));
        }
        let by_value = matches!((written, order_by), ([key], [_]) if key.key.ty.family == Family::Integer);
        if frame.unit != FrameUnit::Rows
            && order_by.is_empty()
            && (frame.exclude.is_some() || frame.unit == FrameUnit::Groups)
        {
            return refused("A frame of peers without an order");
        }
        let mut offset = |offset: Option<Expr<'a>>| {
            let Some(offset) = offset else { return Ok(None) };
            if frame.unit == FrameUnit::Range && !(by_value && emitter.target.range_offsets) {
                return Err(emitter.refuse(Topic::Windows, "This RANGE with an offset"));
            }
            let known = self.expr(offset)?.known.filter(|offset| *offset >= 0);
            let known =
                known.ok_or_else(|| emitter.refuse(Topic::Windows, "A frame's offset that is not a whole number"))?;
            Ok(Some(emitter.int(known).expr))
        };
        let mut bound = |bound| {
            Ok(match bound {
                FrameBound::Preceding(by) => FrameBound::Preceding(offset(by)?),
                FrameBound::Following(by) => FrameBound::Following(offset(by)?),
                FrameBound::CurrentRow => bound,
            })
        };
        Ok(Some(Frame { start: bound(frame.start)?, end: frame.end.map(bound).transpose()?, ..frame }))
    }
}
