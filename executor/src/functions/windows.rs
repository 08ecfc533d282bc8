//! The window functions that Weir computes itself.

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_aggregate::average::Avg;
use datafusion::functions_aggregate::count::Count;
use datafusion::functions_aggregate::min_max::{Max, Min};
use datafusion::functions_aggregate::sum::Sum;
use datafusion::functions_window::rank::Rank;
use datafusion::functions_window::row_number::RowNumber;
use datafusion::logical_expr::{WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition};
use weir_plan::Func;

use super::checked_sum::CheckedSum;
use super::{Callable, Functions};

#[derive(Clone, Copy)]
pub(crate) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fold {
    Count,
    Sum,
    Min,
    Max,
}

pub(crate) enum WindowKind {
    Ranking(Ranking),
    Running { fold: Fold, peers: bool },
    Whole,
}

impl Functions<'_> {
    pub fn window_kind(&self, func: Func) -> Option<WindowKind> {
        let Callable::Window { function, frame, .. } = self.callable(func) else { return None };
        let udf = match &function {
            WindowFunctionDefinition::AggregateUDF(udf) => udf.inner(),
            WindowFunctionDefinition::WindowUDF(udf) => {
                return Some(WindowKind::Ranking(match udf.name() {
                    _ if udf.inner().is::<RowNumber>() => Ranking::RowNumber,
                    "rank" if udf.inner().is::<Rank>() => Ranking::Rank,
                    "dense_rank" if udf.inner().is::<Rank>() => Ranking::DenseRank,
                    _ => return None,
                }));
            }
        };
        let arg = match func.0.params {
            [] => DataType::Boolean,
            [only] => Some(self.data_type(*only)).filter(|it| !it.is_null() && !it.is_nested())?,
            _ => return None,
        };
        let folds = [
            (udf.is::<Count>(), Fold::Count),
            (udf.is::<CheckedSum>(), Fold::Sum),
            (udf.is::<Min>(), Fold::Min),
            (udf.is::<Max>(), Fold::Max),
        ];
        let fold = folds.into_iter().find_map(|(is, fold)| is.then_some(fold));
        match frame.end_bound {
            _ if !frame.start_bound.is_unbounded() => None,
            WindowFrameBound::CurrentRow => {
                let fold = fold.filter(|fold| *fold == Fold::Count || CheckedSum::takes(&arg))?;
                Some(WindowKind::Running { fold, peers: frame.units != WindowFrameUnits::Rows })
            }
            ref end => {
                let plain = fold.is_some() || udf.is::<Avg>() || udf.is::<Sum>();
                (plain && end.is_unbounded()).then_some(WindowKind::Whole)
            }
        }
    }
}
