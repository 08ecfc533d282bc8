//! Between DataFusion's window frames and the plan's.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{
    WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};
use weir_plan::{Cx, Frame, FrameEnd, FrameUnit, Func};

use super::{Callable, Functions};

impl Functions<'_> {
    /// A frame as rules see it.
    pub(super) fn described<'a>(&self, cx: &Cx<'a>, frame: &WindowFrame) -> Frame<'a> {
        let unit = match frame.units {
            WindowFrameUnits::Rows => FrameUnit::Rows,
            WindowFrameUnits::Range => FrameUnit::Range,
            WindowFrameUnits::Groups => FrameUnit::Groups,
        };
        let offset = |offset: &ScalarValue| match offset {
            ScalarValue::UInt64(Some(count)) if unit != FrameUnit::Range => {
                weir_plan::integer(cx, (*count).try_into().unwrap_or(i64::MAX))
            }
            other => self.literal(cx, other),
        };
        let end = |bound: &WindowFrameBound| match bound {
            _ if bound.is_unbounded() => FrameEnd::Unbounded,
            WindowFrameBound::CurrentRow => FrameEnd::CurrentRow,
            WindowFrameBound::Preceding(value) => FrameEnd::Preceding(offset(value)),
            WindowFrameBound::Following(value) => FrameEnd::Following(offset(value)),
        };
        Frame { unit, start: end(&frame.start_bound), end: end(&frame.end_bound) }
    }

    fn window_frame<'a>(&self, cx: &Cx<'a>, frame: Frame<'a>) -> Result<WindowFrame> {
        let offset = |offset| match self.constant(cx, offset)? {
            value if value.is_null() => plan_err!("a frame's offset cannot be NULL"),
            value if frame.unit == FrameUnit::Range => Ok(value),
            value => value.cast_to(&DataType::UInt64),
        };
        let bound = |end, unbounded: fn(ScalarValue) -> WindowFrameBound| match end {
            FrameEnd::Unbounded => Ok(unbounded(ScalarValue::UInt64(None))),
            FrameEnd::CurrentRow => Ok(WindowFrameBound::CurrentRow),
            FrameEnd::Preceding(value) => offset(value).map(WindowFrameBound::Preceding),
            FrameEnd::Following(value) => offset(value).map(WindowFrameBound::Following),
        };
        let units = match frame.unit {
            FrameUnit::Rows => WindowFrameUnits::Rows,
            FrameUnit::Range => WindowFrameUnits::Range,
            FrameUnit::Groups => WindowFrameUnits::Groups,
        };
        let start = bound(frame.start, WindowFrameBound::Preceding)?;
        Ok(WindowFrame::new_bounds(units, start, bound(frame.end, WindowFrameBound::Following)?))
    }

    /// An aggregate or window function with a frame, or with none as a plain aggregate.
    pub(super) fn reframed<'a>(
        &self,
        cx: &Cx<'a>,
        func: Func<'a>,
        frame: Option<Frame<'a>>,
    ) -> Result<Func<'a>> {
        let callable = self.callables.borrow().get_index(func.0.handle).map(|(it, _)| it.clone());
        let (function, ignore_nulls) = match callable {
            Some(Callable::Aggregate { udf, ignore_nulls }) => (udf.into(), ignore_nulls),
            Some(Callable::Window { function, ignore_nulls, .. }) => (function, ignore_nulls),
            _ => {
                return plan_err!(
                    "`{}` is neither an aggregate nor a window function",
                    func.name()
                );
            }
        };
        let params = func.0.params;
        match (frame, function) {
            (Some(frame), function) => {
                self.window(cx, &function, params, self.window_frame(cx, frame)?, ignore_nulls)
            }
            (None, WindowFunctionDefinition::AggregateUDF(udf)) => {
                self.aggregate(cx, &udf, params, ignore_nulls)
            }
            (None, _) => match self.session.aggregate_functions().get(func.name()) {
                Some(udf) => self.aggregate(cx, udf, params, ignore_nulls),
                None => plan_err!("`{}` is a window function, and no aggregate", func.name()),
            },
        }
    }
}
