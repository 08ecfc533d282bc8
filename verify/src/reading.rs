//! Reads plan notation, which is loose about types, into a plan that can run.

use foldhash::HashSet;
use itertools::Itertools;
use weir_executor::Bench;
use weir_plan::call_of;
use weir_plan::{
    Agg, Aggregate, Call, Case, Cast, Coalesce, Col, Compare, Cx, Expr, ExprOp, GroupingSets,
    InList, JoinKind, Leaf, Quantify, Rel, RelOp, Repeat, Type, Value, Values, Walk, When, Window,
    parse,
};

/// None if the text is not a well-typed logical plan. It may read columns from outside.
pub fn read<'a>(cx: &Cx<'a>, bench: &'a Bench<'a>, text: &str) -> Option<Rel<'a>> {
    // A column may be read before its definition is, so each round learns the types of more.
    for _ in 0..6 {
        let loose = parse(cx, bench, text).ok()?;
        let strict = typed(cx, loose);
        let plan = strict.unwrap_or(loose);
        let mut settled = true;
        let mut defined = HashSet::default();
        for rel in plan.nodes() {
            let mut fits = rel.op().is_logical();
            rel.op().walk(false, &mut |leaf| {
                if let Leaf::Defines(col) = leaf {
                    fits &= defined.insert(col);
                }
            });
            if !fits {
                return None;
            }
            for (col, ty) in defined_types(cx, rel) {
                let known = bench.assumed.borrow_mut().insert(cx.column_name(col).to_owned(), ty);
                settled &= known.unwrap_or(Type::Int(64)) == ty && cx.column_type(col) == ty;
            }
        }
        if settled {
            let fit = plan.nodes().all(|rel| operands_fit(cx, rel));
            return strict.filter(|_| cx.take_failure().is_none() && fit);
        }
    }
    None
}

fn defined_types<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> Vec<(Col, Type)> {
    let of_defs = |defs: &[weir_plan::Def]| defs.iter().map(|it| (it.col, it.expr.ty())).collect();
    let of_aggs = |aggs: &[Agg]| aggs.iter().map(|it| (it.col, it.func.0.result)).collect();
    let like = |cols: &[Col], others: &[Col]| {
        cols.iter().zip(others).map(|(col, other)| (*col, cx.column_type(*other))).collect()
    };
    let mark = |kind| match kind {
        JoinKind::Mark(col) | JoinKind::RightMark(col) => vec![(col, Type::Bool)],
        _ => Vec::new(),
    };
    match *rel.op() {
        RelOp::Project(it) => of_defs(it.defs),
        RelOp::CteScan(it) => of_defs(it.cols),
        RelOp::Repeat(it) => of_defs(it.keys),
        RelOp::GroupingSets(it) => [of_defs(it.keys), of_aggs(it.aggs)].concat(),
        RelOp::Aggregate(it) => of_aggs(it.aggs),
        RelOp::Window(it) => of_aggs(it.calls),
        RelOp::Union(it) => like(it.cols, it.sources.first().copied().unwrap_or_default()),
        RelOp::OneRow(it) => like(&[it.col], &[it.value]),
        RelOp::Join(it) => mark(it.kind),
        RelOp::Apply(it) => mark(it.kind),
        RelOp::Quantify(it) => vec![(it.col, Type::Bool)],
        RelOp::With(it) => vec![(it.id, Type::Token)],
        RelOp::Recursive(it) => vec![(it.id, Type::Token)],
        _ => Vec::new(),
    }
}

/// What the binder would have made sure of.
fn operands_fit<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> bool {
    let ty = |col: &Col| cx.column_type(*col);
    let alike = |a: &[Col], b: &[Col]| a.iter().map(ty).eq(b.iter().map(ty));
    let tests = |preds: &[Expr]| preds.iter().all(|pred| pred.ty() == Type::Bool);
    let within = |cols: &[Col], input: Rel| cols.iter().all(|col| input.cols().contains(*col));
    let own_keys =
        |keys: &[weir_plan::Key], input: Rel| keys.iter().all(|it| within(&[it.col], input));
    let is_dependent = matches!(rel.op(), RelOp::Apply(_) | RelOp::Quantify(_) | RelOp::PerRow(_));
    let mut pairs = rel.inputs().iter().cartesian_product(rel.inputs());
    if pairs.any(|(a, b)| !(a.outer().disjoint(b.cols()) || is_dependent && *b == rel.inputs()[0]))
    {
        return false;
    }
    match *rel.op() {
        RelOp::Filter(it) => tests(it.preds),
        RelOp::Join(it) => tests(it.on),
        RelOp::Apply(it) => {
            use JoinKind::*;
            tests(it.on) && matches!(it.kind, Inner | Left | Semi | Anti | Mark(_))
        }
        RelOp::Output(it) => own_keys(it.order, it.input),
        RelOp::Limit(it) => {
            it.skip >= 0 && it.fetch.is_none_or(|n| n >= 0) && own_keys(it.order, it.input)
        }
        RelOp::Aggregate(it) => it.keys.subset(it.input.cols()),
        RelOp::Window(it) => it.partition.subset(it.input.cols()) && own_keys(it.order, it.input),
        RelOp::Quantify(it) => {
            it.arg.ty() == ty(&it.value)
                && !it.arg.volatile()
                && it.arg.cols().disjoint(it.right.cols())
                && within(&[it.value], it.right)
        }
        RelOp::With(it) => it.def.outer().is_empty(),
        RelOp::OneRow(it) => within(&[it.value], it.input),
        RelOp::MatchCopies(it) => {
            matches!(it.kind, JoinKind::Semi | JoinKind::Anti)
                && it.pairs.iter().all(|(a, b)| {
                    ty(a) == ty(b) && within(&[*a], it.left) && within(&[*b], it.right)
                })
        }
        RelOp::Union(it) => {
            it.sources.len() == it.branches.len()
                && it
                    .sources
                    .iter()
                    .zip(it.branches)
                    .all(|(cols, branch)| alike(cols, it.cols) && within(cols, *branch))
        }
        // A domain is read several times, so it must give the same rows each time.
        RelOp::PerRow(it) => {
            let limits = it.domain.nodes().any(|rel| matches!(rel.op(), RelOp::Limit(_)));
            it.keys == it.domain.cols() && !it.domain.volatile() && !limits
        }
        RelOp::Repeat(Repeat { keys, sets, .. })
        | RelOp::GroupingSets(GroupingSets { keys, sets, .. }) => {
            let is_key = |col| keys.iter().any(|key| key.col == col);
            sets.iter().map(|set| set.id).all_unique()
                && sets.iter().all(|set| set.keys.iter().all(is_key))
        }
        RelOp::Recursive(it) => alike(it.seeds, it.cols) && alike(it.grown, it.cols),
        RelOp::Values(it) => it.rows.iter().all(|row| row.len() == it.cols.len()),
        _ => true,
    }
}

fn cast<'a>(cx: &Cx<'a>, arg: Expr<'a>, to: Type) -> Option<Expr<'a>> {
    let is_number =
        |ty| matches!(ty, Type::Int(_) | Type::UInt(_) | Type::Float(_) | Type::Decimal(..));
    match arg.op() {
        _ if arg.ty() == to => Some(arg),
        ExprOp::Literal(it) if it.value == Value::Null => Some(cx.literal(Value::Null, to)),
        // Notation does not write the digits of a decimal's type.
        ExprOp::Literal(it)
            if let (Type::Decimal(..), Some(same)) = (to, weir_plan::cast_constant(*it, to)) =>
        {
            Some(cx.expr(same))
        }
        _ if is_number(arg.ty()) && is_number(to) || arg.ty().widens_to(to) => {
            Some(cx.expr(Cast { arg, to, lenient: false }))
        }
        _ => None,
    }
}

/// The operands, each cast to the widest of their types.
fn unified<'a>(cx: &Cx<'a>, operands: &[Expr<'a>]) -> Option<&'a [Expr<'a>]> {
    let width = |ty: &Type| match ty {
        Type::Null => 0,
        Type::Int(bits) => *bits,
        Type::Decimal(digits, _) => 100 + digits,
        _ => 200,
    };
    let widest = operands.iter().map(|it| it.ty()).max_by_key(width).filter(|ty| *ty != Type::Null);
    let casts = operands.iter().map(|it| cast(cx, *it, widest.unwrap_or(Type::Int(64))));
    Some(cx.list(&casts.collect::<Option<Vec<_>>>()?))
}

/// `change` for each part that `map` visits, or None if it fails for any.
fn all<T: Copy, Whole>(
    map: impl FnOnce(&mut dyn FnMut(T) -> T) -> Whole,
    mut change: impl FnMut(T) -> Option<T>,
) -> Option<Whole> {
    let mut failed = false;
    let whole = map(&mut |part| {
        change(part).unwrap_or_else(|| {
            failed = true;
            part
        })
    });
    (!failed).then_some(whole)
}

fn typed_expr<'a>(cx: &Cx<'a>, expr: Expr<'a>) -> Option<Expr<'a>> {
    let expr = all(|change| expr.map_inputs(cx, change), |input| typed_expr(cx, input))?;
    Some(match *expr.op() {
        ExprOp::Compare(it) => {
            let both = unified(cx, &[it.a, it.b])?;
            cx.expr(Compare { a: both[0], b: both[1], ..it })
        }
        ExprOp::InList(it) => {
            let (arg, items) = unified(cx, &[&[it.arg], it.items].concat())?.split_first()?;
            cx.expr(InList { arg: *arg, items: Some(items).filter(|it| !it.is_empty())? })
        }
        ExprOp::Coalesce(it) if it.args.is_empty() => return None,
        ExprOp::Coalesce(it) => cx.expr(Coalesce { args: unified(cx, it.args)? }),
        ExprOp::Case(it) => {
            let results = it.whens.iter().map(|when| when.then).chain([it.otherwise]);
            let (otherwise, thens) = unified(cx, cx.collect(results))?.split_last()?;
            let whens = it.whens.iter().zip(thens).map(|(when, then)| {
                Some(When { test: cast(cx, when.test, Type::Bool)?, then: *then })
            });
            let whens = cx.list(&whens.collect::<Option<Vec<_>>>()?);
            cx.expr(Case { whens, otherwise: *otherwise })
        }
        ExprOp::And(_) | ExprOp::Or(_) | ExprOp::Not(_) => {
            all(|change| expr.map_inputs(cx, change), |input| cast(cx, input, Type::Bool))?
        }
        ExprOp::IsNull(it) => cx.expr(weir_plan::IsNull { arg: unified(cx, &[it.arg])?[0] }),
        ExprOp::Call(Call { func, args }) if !args.is_empty() => call_of(cx, func.name(), args),
        _ => expr,
    })
}

fn typed<'a>(cx: &Cx<'a>, rel: Rel<'a>) -> Option<Rel<'a>> {
    let rel = all(|change| rel.map_inputs(cx, change), |input| typed(cx, input))?;
    let rel = all(|change| rel.map_exprs(cx, change), |expr| typed_expr(cx, expr))?;
    let casts = |values: &[Expr<'a>], types: &mut dyn Iterator<Item = Type>| {
        let values = values.iter().zip(types).map(|(value, ty)| cast(cx, *value, ty));
        Some(cx.list(&values.collect::<Option<Vec<_>>>()?))
    };
    let calls = |aggs: &[Agg<'a>], in_window: bool| {
        let call = |agg: &Agg<'a>| {
            let func = agg.func;
            let args = casts(agg.args, &mut func.0.params.iter().copied())?;
            let filter = agg.filter.map(|test| cast(cx, test, Type::Bool).ok_or(())).transpose();
            let plain = !in_window || !agg.distinct && agg.order.is_empty();
            let is_ordered = ["first_value", "last_value"].contains(&func.name());
            let plain =
                plain && !(agg.distinct && args.is_empty()) && (agg.order.is_empty() || is_ordered);
            plain.then_some(Agg { func, args, filter: filter.ok()?, ..*agg })
        };
        Some(cx.list(&aggs.iter().map(call).collect::<Option<Vec<_>>>()?))
    };
    Some(match *rel.op() {
        RelOp::Filter(_) | RelOp::Join(_) | RelOp::Apply(_) => {
            rel.map_exprs(cx, |pred| cast(cx, pred, Type::Bool).unwrap_or(pred))
        }
        RelOp::Aggregate(it) => cx.rel(Aggregate { aggs: calls(it.aggs, false)?, ..it }),
        RelOp::GroupingSets(it) => cx.rel(GroupingSets { aggs: calls(it.aggs, false)?, ..it }),
        RelOp::Window(it) => cx.rel(Window { calls: calls(it.calls, true)?, ..it }),
        RelOp::Quantify(it) => {
            cx.rel(Quantify { arg: cast(cx, it.arg, cx.column_type(it.value))?, ..it })
        }
        RelOp::Values(it) => {
            let types = || it.cols.iter().map(|col| cx.column_type(*col));
            let rows = it.rows.iter().map(|row| casts(row, &mut types()));
            cx.rel(Values { rows: cx.list(&rows.collect::<Option<Vec<_>>>()?), ..it })
        }
        _ => rel,
    })
}
