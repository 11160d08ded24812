//! Window functions. Named windows are written out, since not every engine has them.

use super::Translator;
use super::aggregate::Rows;
use super::value::{BIGINT, FLOAT, Term, Writer, one_of};
use crate::diagnostic::Result;
use crate::dialect::construct::Window as Construct;
use crate::dialect::meaning::Topic;
use crate::dialect::{Feature, Function, Op, Returns};
use crate::tree::bound::{Bound, Expr};
use crate::tree::expr::{Arg, Call, Frame, FrameBound, FrameUnit, Order, Over, Window};
use crate::types::Family;

impl<'a> Translator<'a, '_> {
    /// `None` means that the function takes other operands.
    pub(super) fn window_function(
        &mut self,
        w: Writer<'a>,
        construct: Construct,
        function: &Function,
        call: &'a Call<'a, Bound>,
    ) -> Result<Option<Term<'a>>> {
        let plain = call.clauses.is_empty() && call.args.iter().all(|arg| matches!(arg, Arg::Value(_) | Arg::Comma));
        let Some(over) = call.over.filter(|_| plain && call.filter.is_none() && !call.distinct) else {
            return Ok(None);
        };
        let rows = Rows { over: Some(self.over(w, over, construct == Construct::InFrame)?), ..Rows::all(w) };
        let args = call.values().map(|value| self.stored(value)).collect::<Result<Vec<_>>>()?;
        let counted = usize::from(construct != Construct::Place);
        let least = i64::from(construct != Construct::Neighbour);
        if args.get(counted).is_some_and(|count| count.known.is_none_or(|count| count < least)) || args.len() > 3 {
            return Ok(None);
        }
        if let [value, offset, default] = args[..] {
            // Not every engine takes a default, so it stands in wherever a constant finds no neighbour.
            let neighbour = |of: Term<'a>| {
                let listed = [Arg::Value(of.expr), Arg::Comma, Arg::Value(offset.expr)];
                Ok(one_of(rows.apply(function.name, of.ty, &listed, &[of])?, &[of]).or_null())
            };
            let missing = w.null_test(Op::IsNull, neighbour(w.int(1))?)?;
            return w.source_case(&[(missing, w.as_type_of(default, value)?)], Some(neighbour(value)?)).map(Some);
        }
        let listed: Vec<_> = args.iter().flat_map(|arg| [Arg::Comma, Arg::Value(arg.expr)]).skip(1).collect();
        let apply = |ty| rows.apply(function.name, ty, &listed, &args);
        Ok(Some(match (construct, function.returns, &args[..]) {
            (Construct::Place, Returns::Fixed(Family::Integer), _) => {
                Term { nullable: false, unsigned: w.target.unsigned_results, ..apply(BIGINT)? }
            }
            (Construct::Place, Returns::Fixed(family), _) => {
                w.real_result(Term { nullable: false, ..apply(FLOAT)? }, family)
            }
            (_, _, [value, ..]) if value.family() != Family::Null => one_of(apply(value.ty)?, &[*value]).or_null(),
            _ => return Ok(None),
        }))
    }

    /// Without `framed`, the function does not heed the frame.
    pub(super) fn over(&mut self, w: Writer<'a>, over: Over<'a, Bound>, framed: bool) -> Result<Over<'a, Bound>> {
        let window = self.resolve(w, over)?;
        self.windows += 1;
        let before = self.draws;
        let mut partition = window.partition_by.iter().map(|key| self.key(key)).collect::<Result<Vec<_>>>()?;
        partition.retain(|key| !key.constant);
        partition = self.grouping_keys(w, &partition)?;
        let mut order_by = self.sort_keys(window.order_by)?;
        if self.draws > before && framed {
            return Err(w.repeats_volatile());
        }
        let frame = window.frame.filter(|_| framed);
        let frame = frame.map(|frame| self.frame(w, frame, window.order_by, order_by)).transpose()?.flatten();
        let whole = frame.is_some_and(|frame| frame.unit != FrameUnit::Rows) && order_by.is_empty();
        let needs_order =
            w.target.ranks_need_order && (!framed || frame.is_some() || !window.order_by.is_empty()) && !whole;
        if order_by.is_empty() && needs_order {
            let key = self.no_key(w)?;
            order_by = w.build.slice(&[Order { key, descending: false, nulls_first: None }]);
        }
        let partition_by = w.exprs(&partition);
        Ok(Over::Window(w.build.alloc(Window { base: None, partition_by, order_by, frame: frame.filter(|_| !whole) })))
    }

    fn resolve(&self, w: Writer<'a>, over: Over<'a, Bound>) -> Result<Window<'a, Bound>> {
        let mut window = match over {
            Over::Window(window) => *window,
            Over::Named(name) => Window { base: Some(name), partition_by: &[], order_by: &[], frame: None },
        };
        let mut earlier = self.scopes.last().map_or(&[][..], |scope| scope.windows);
        while let Some(name) = window.base {
            w.build.meter.charge(earlier.len())?;
            let place = earlier.iter().position(|(own, _)| own.text == name.text);
            let place = place.ok_or_else(|| w.refuse(Topic::Windows, "A window that is not defined before its use"))?;
            let base = earlier[place].1;
            earlier = &earlier[..place];
            window = Window {
                base: base.base,
                partition_by: if window.partition_by.is_empty() { base.partition_by } else { window.partition_by },
                order_by: if window.order_by.is_empty() { base.order_by } else { window.order_by },
                frame: window.frame.or(base.frame),
            };
        }
        Ok(window)
    }

    /// `None` is the frame that every window has anyway.
    fn frame(
        &mut self,
        w: Writer<'a>,
        frame: Frame<'a, Bound>,
        written: &[Order<'a, Bound>],
        order_by: &[Order<'a, Bound>],
    ) -> Result<Option<Frame<'a, Bound>>> {
        let refused = |what: &str| Err(w.refuse(Topic::Windows, what));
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
        if let Some((_, feature)) = needs.iter().find(|(needed, feature)| *needed && !w.has(*feature)) {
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
            if frame.unit == FrameUnit::Range && !(by_value && w.target.range_offsets) {
                return Err(w.refuse(Topic::Windows, "This RANGE with an offset"));
            }
            let known = self.expr(offset)?.known.filter(|offset| *offset >= 0);
            let known = known.ok_or_else(|| w.refuse(Topic::Windows, "A frame's offset that is not a whole number"))?;
            Ok(Some(w.int(known).expr))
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
