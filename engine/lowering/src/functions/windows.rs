//! Which window functions Weir computes itself, and how.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::functions_window::lead_lag::WindowShift;
use datafusion::functions_window::nth_value::NthValue;
use datafusion::functions_window::rank::Rank;
use datafusion::functions_window::row_number::RowNumber;
use datafusion::logical_expr::{
    AggregateUDF, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
    WindowUDF,
};
use weir_kernels::accumulators::{CheckedSum, Frame, Framed};
use weir_kernels::operators::Ranking;
use weir_kernels::totals::Fold;
use weir_plan::{Func, Type};

use super::{Callable, Functions};

pub enum WindowKind {
    Ranking(Ranking),
    Running {
        fold: Fold,
        peers: bool,
    },
    Whole,
    Sliding(Framed, Frame),
    /// LAG is -1 and LEAD 1. Their arguments say how far.
    Shift(isize),
}

/// The frame in rows, if it is counted in those or is the whole partition.
fn in_rows(frame: &WindowFrame) -> Option<Frame> {
    let end = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::Preceding(it) if it.is_null() => Some(Frame::UNBOUNDED.first),
        WindowFrameBound::Following(it) if it.is_null() => Some(Frame::UNBOUNDED.last),
        _ if frame.units != WindowFrameUnits::Rows => None,
        WindowFrameBound::CurrentRow => Some(0),
        WindowFrameBound::Preceding(ScalarValue::UInt64(rows)) => {
            isize::try_from((*rows)?).ok().map(|rows| -rows)
        }
        WindowFrameBound::Following(ScalarValue::UInt64(rows)) => (*rows)?.try_into().ok(),
        _ => None,
    };
    Some(Frame { first: end(&frame.start_bound)?, last: end(&frame.end_bound)? })
}

fn of_rows(udf: &WindowUDF, params: &[Type], frame: &WindowFrame) -> Option<WindowKind> {
    let function = udf.inner();
    let typed = params.first() != Some(&Type::Null);
    let shifts = function.is::<WindowShift>() && matches!(params, [_] | [_, Type::Int(64), ..]);
    let picks = function.is::<NthValue>() && typed;
    let has_first_row = frame.start_bound.is_unbounded()
        && !matches!(frame.end_bound, WindowFrameBound::Preceding(_));
    Some(match udf.name() {
        _ if function.is::<RowNumber>() => WindowKind::Ranking(Ranking::RowNumber),
        "rank" if function.is::<Rank>() => WindowKind::Ranking(Ranking::Rank),
        "dense_rank" if function.is::<Rank>() => WindowKind::Ranking(Ranking::DenseRank),
        "lag" if shifts && typed => WindowKind::Shift(-1),
        "lead" if shifts && typed => WindowKind::Shift(1),
        // Rows after the current one do not change which row is first.
        "first_value" if picks && has_first_row => {
            WindowKind::Sliding(Framed::First(None), Frame { last: 0, ..Frame::UNBOUNDED })
        }
        "first_value" if picks => WindowKind::Sliding(Framed::First(None), in_rows(frame)?),
        "last_value" if picks => WindowKind::Sliding(Framed::Last, in_rows(frame)?),
        _ => return None,
    })
}

fn of_aggregate(udf: &AggregateUDF, arg: &DataType, frame: &WindowFrame) -> Option<WindowKind> {
    let udf = udf.inner();
    let doubles = *arg == DataType::Float64;
    let folds = [
        (udf.is::<Count>(), Fold::Count),
        (udf.is::<CheckedSum>() || udf.is::<Sum>() && doubles, Fold::Sum),
        (udf.is::<Min>(), Fold::Min),
        (udf.is::<Max>(), Fold::Max),
    ];
    let fold = folds.into_iter().find_map(|(is, fold)| is.then_some(fold));
    match frame.end_bound {
        _ if !frame.start_bound.is_unbounded() => {
            let average = (udf.is::<Avg>() && doubles).then_some(Framed::Average);
            let plain = !matches!(arg, DataType::Dictionary(..));
            let function = fold.map(Framed::Fold).or(average).filter(|_| plain)?;
            Some(WindowKind::Sliding(function, in_rows(frame)?))
        }
        WindowFrameBound::CurrentRow => {
            let fold = fold.filter(|fold| *fold == Fold::Count || CheckedSum::takes(arg))?;
            Some(WindowKind::Running { fold, peers: frame.units != WindowFrameUnits::Rows })
        }
        ref end => {
            let plain = fold.is_some() || udf.is::<Avg>() || udf.is::<Sum>();
            (plain && end.is_unbounded()).then_some(WindowKind::Whole)
        }
    }
}

impl Functions<'_> {
    pub fn window_kind(&self, func: Func) -> Option<WindowKind> {
        let Callable::Window { function, frame, ignore_nulls } = self.callable(func) else {
            return None;
        };
        match (&function, func.0.params) {
            (WindowFunctionDefinition::WindowUDF(udf), params) => {
                of_rows(udf, params, &frame).filter(|_| !ignore_nulls)
            }
            (WindowFunctionDefinition::AggregateUDF(udf), []) => {
                of_aggregate(udf, &DataType::Boolean, &frame)
            }
            (WindowFunctionDefinition::AggregateUDF(udf), [only]) => {
                let arg = Some(self.data_type(*only)).filter(|it| !it.is_null() && !it.is_nested());
                of_aggregate(udf, &arg?, &frame)
            }
            _ => None,
        }
    }
}
