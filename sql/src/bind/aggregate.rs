//! Calls of aggregates and window functions.

use sqlparser::ast;
use sqlparser::ast::{
    DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
    NamedWindowExpr, NullTreatment, WindowFrameBound, WindowFrameUnits, WindowType,
};
use weir_plan::any_reads;
use weir_plan::{
    Agg, Apply, Case, Cols, Expr, ExprOp, IsNull, Join, JoinKind, Literal, Not, RelOp, Value, When,
};

use super::Binder;
use super::block::{Place, Stage, interned};
use super::call::{Arguments, Callee};
use super::literal::interval_text;
use crate::engine::{
    Exclusion, Frame, FrameBound, FrameUnits, FunctionKind, Kind, Modifiers, Over, Resolved,
};
use crate::error::{Error, Result, unsupported};
use crate::refuse;

/// The aggregates that take a value and a share.
const PERCENTILES: [&str; 3] = ["percentile_cont", "percentile_disc", "approx_quantile"];

/// Where a call stands, and where its operands are evaluated.
#[derive(Clone, Copy)]
struct Places {
    call: Place,
    operands: Place,
    /// Whether it is in the body of an aggregate of the library.
    is_inner: bool,
}

/// A window with the clauses of those that it extends.
#[derive(Clone, Copy, Default)]
struct WrittenWindow<'s> {
    partition: &'s [ast::Expr],
    order: &'s [ast::OrderByExpr],
    frame: Option<&'s ast::WindowFrame>,
    exclusion: Option<Exclusion>,
}

impl<'a, 's> Binder<'a, 's> {
    pub(super) fn aggregate(
        &mut self,
        callee: Callee,
        call: &'s ast::Function,
    ) -> Result<Expr<'a>> {
        let inherited = self.parameters.last().and_then(|it| it.modifiers.clone());
        let is_window =
            call.over.is_some() || inherited.as_ref().is_some_and(|it| it.over.is_some());
        let place = self.block().place;
        let name = callee.name;
        if self.rows().in_lambda {
            return refuse!("a lambda cannot call `{name}`");
        } else if is_window && place.stage < Stage::Windowed {
            return refuse!("the window function `{name}` is not allowed in {}", place.clause);
        } else if !is_window && callee.kind == Some(FunctionKind::Window) {
            return refuse!("the window function `{name}` needs OVER");
        }
        let below = if is_window {
            Place { stage: Stage::Grouped, clause: "another window function", ..place }
        } else {
            Place { stage: Stage::Input, clause: "another aggregate", ..place }
        };
        let is_inner = inherited.is_some();
        let (args, modifiers) =
            self.at(below, |binder| binder.operands(call, inherited.unwrap_or_default()))?;
        let places = Places { call: place, operands: below, is_inner };
        match args.values[..] {
            [value, shares]
                if PERCENTILES.contains(&name) && !callee.is_stock && args.labels.is_empty() =>
            {
                self.percentiles(callee, [value, shares], modifiers, places)
            }
            _ => self.aggregate_of(callee, args, modifiers, places),
        }
    }

    /// A percentile, or a list of them for a list of shares.
    fn percentiles(
        &mut self,
        callee: Callee,
        [mut value, mut share]: [Expr<'a>; 2],
        mut modifiers: Modifiers<'a>,
        places: Places,
    ) -> Result<Expr<'a>> {
        let engine = self.engine;
        if engine.kind(share.ty()) == Kind::List {
            if !share.cols().is_empty() {
                return refuse!("the shares of `{}` must be constants", callee.name);
            }
            let count = self.built_in("array_length", &[share])?;
            let ExprOp::Literal(Literal { value: Value::Int(count), .. }) =
                *engine.constant(count)?.op()
            else {
                return refuse!("the shares of `{}` cannot be NULL", callee.name);
            };
            let one = |at| {
                let one =
                    engine.constant(self.built_in("array_element", &[share, self.integer(at)])?)?;
                self.percentiles(callee, [value, one], modifiers.clone(), places)
            };
            let all = (1..=count).map(one).collect::<Result<Vec<_>>>()?;
            return self.list(&all);
        }
        // It needs no sorted rows: the order only says which end the share counts from.
        if let ("percentile_cont", &[key]) = (callee.name, &modifiers.order[..]) {
            value = key.expr;
            if key.descending && share.cols().is_empty() {
                share = engine.constant(engine.operator("-", self.integer(1), share)?)?;
            }
            modifiers = Modifiers { order: Vec::new(), within_group: false, ..modifiers };
        }
        self.aggregate_of(
            callee,
            Arguments { values: vec![value, share], labels: Vec::new() },
            modifiers,
            places,
        )
    }

    fn aggregate_of(
        &mut self,
        callee: Callee,
        mut args: Arguments<'a>,
        mut modifiers: Modifiers<'a>,
        Places { call: place, operands: below, is_inner }: Places,
    ) -> Result<Expr<'a>> {
        let name = callee.name;
        let definition = self.definition(callee, &args)?;
        // The library's extremes order their rows, which DISTINCT would forbid, and to no purpose.
        modifiers.distinct &= !(definition.is_some() && matches!(name, "min" | "max"));
        if modifiers.distinct && !is_inner {
            self.at(below, |binder| binder.make_representative(&mut args, &mut modifiers))?;
        }
        let filter = modifiers.filter.filter(|filter| !filter.volatile());
        if let Some(definition) = definition {
            let mut parameters = self.at(below, |binder| {
                binder.filtered(filter, |binder| Ok(binder.parameters_of(definition, &args)))
            })?;
            parameters.modifiers = Some(Modifiers { within_group: false, ..modifiers });
            return self.library_body(definition, parameters);
        }
        let resolve = |binder: &mut Self| {
            binder.engine.aggregate(binder.rows(), callee.call(&args), &modifiers)
        };
        let Resolved { call, cast_to, order } =
            self.at(below, |binder| binder.filtered(filter, resolve))?;
        let result = match &modifiers.over {
            Some(over) => {
                let partition = self.at(below, |binder| binder.partition(over))?;
                let block = self.block();
                let col = interned(block.windows.entry((partition, order)).or_default(), call);
                block.made.insert(col);
                self.cx.read(col)
            }
            None => self.add_aggregate(call, name, place)?,
        };
        cast_to.map_or(Ok(result), |ty| self.engine.cast(result, ty, false))
    }

    /// Puts the arguments in a form in which DISTINCT finds the equal ones.
    fn make_representative(
        &mut self,
        args: &mut Arguments<'a>,
        modifiers: &mut Modifiers<'a>,
    ) -> Result<()> {
        let (cx, engine) = (self.cx, self.engine);
        for value in &mut args.values {
            // An enclosing query may own the call, and could not read a column of this one.
            if value.cols().iter().any(|col| self.rows().has(col)) {
                let chosen = super::group::representative(cx, engine, self.rows(), *value)?;
                modifiers
                    .order
                    .iter_mut()
                    .filter(|key| key.expr == *value)
                    .for_each(|key| key.expr = chosen);
                *value = chosen;
            }
        }
        Ok(())
    }

    /// What is computed ahead of a call, as its sort keys are, sees only the rows that the call does.
    fn filtered<T>(
        &mut self,
        filter: Option<Expr<'a>>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.guarding(|binder| {
            binder.rows().guards.extend(filter);
            bind(binder)
        })
    }

    fn partition(&mut self, over: &Over<'a>) -> Result<Cols<'a>> {
        let cx = self.cx;
        let key = |key: &Expr<'a>| {
            self.engine.sort_key(*key).map(|key| self.block().column(cx, key, "key"))
        };
        Ok(Cols::of(cx, &over.partition.iter().map(key).collect::<Result<Vec<_>>>()?))
    }

    /// An aggregate belongs to the innermost select of which it reads a column.
    fn add_aggregate(&mut self, call: Agg<'a>, name: &str, place: Place) -> Result<Expr<'a>> {
        let cx = self.cx;
        let read = any_reads(cx, call);
        let innermost = self.blocks.len() - 1;
        let has_some = |depth: &usize| {
            read.iter().any(|col| self.blocks[*depth].stages[Stage::Input as usize].has(col))
        };
        let depth = (0..=innermost).rev().find(has_some).unwrap_or(innermost);
        let block = &mut self.blocks[depth];
        let place = if depth == innermost { place } else { block.place };
        if place.stage == Stage::Input {
            let whose = if depth == innermost { "" } else { " of an enclosing query" };
            return refuse!("the aggregate `{name}`{whose} is not allowed in {}", place.clause);
        }
        let col = interned(&mut block.aggregates, call);
        block.made.insert(col);
        Ok(cx.read(col))
    }

    /// The arguments of a call, and its modifiers added to those that it inherits.
    fn operands(
        &mut self,
        call: &'s ast::Function,
        mut modifiers: Modifiers<'a>,
    ) -> Result<(Arguments<'a>, Modifiers<'a>)> {
        let ast::Function {
            name,
            uses_odbc_syntax: _,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = call;
        unsupported([(*parameters != FunctionArguments::None, "a second list of arguments")])?;
        let FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment,
            args,
            clauses,
        }) = args
        else {
            return refuse!("`{name}` needs a list of arguments");
        };
        let mut order = &within_group[..];
        let mut filters = Vec::from_iter(filter.as_deref());
        let mut treatment = *null_treatment;
        let mut separator = None;
        for clause in clauses {
            match clause {
                FunctionArgumentClause::OrderBy(keys) if order.is_empty() => order = keys,
                FunctionArgumentClause::IgnoreOrRespectNulls(written) => treatment = Some(*written),
                FunctionArgumentClause::Where(filter) => filters.push(filter),
                FunctionArgumentClause::Separator(text) => {
                    separator = Some(self.literal(&text.value)?)
                }
                other => return refuse!("`{other}` is not supported in this call"),
            }
        }
        let mut tests = Vec::from_iter(modifiers.filter.or(self.block().pivot_filter));
        for filter in filters {
            tests.push(self.test(filter)?);
        }
        modifiers.filter = match tests[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(self.all_of(&tests)),
        };
        if !order.is_empty() {
            modifiers.filter = modifiers.filter.map(|filter| self.once(filter));
        }
        modifiers.distinct |= *duplicate_treatment == Some(DuplicateTreatment::Distinct);
        modifiers.ignore_nulls =
            treatment.map(|it| it == NullTreatment::IgnoreNulls).or(modifiers.ignore_nulls);
        if let Some(window) = over {
            let own_name = name.0.last().and_then(|part| part.as_ident());
            let exclusion = own_name.and_then(|name| self.text.marks.exclusion(name.span.start));
            modifiers.over = Some(self.window(window, exclusion)?);
        }
        let is_count = name
            .0
            .last()
            .and_then(|part| part.as_ident())
            .is_some_and(|it| it.value.eq_ignore_ascii_case("count"));
        let filter = modifiers.filter.filter(|filter| !filter.volatile());
        let (mut args, keys) = self.filtered(filter, |binder| {
            let args = match &args[..] {
                [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]
                    if is_count && !modifiers.distinct =>
                {
                    binder.arguments(&[])?
                }
                [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table))]
                    if is_count && !modifiers.distinct =>
                {
                    binder.rows_counted(table)?
                }
                _ => binder.arguments(args)?,
            };
            Ok((args, binder.sort_keys(order, Self::expr)?))
        })?;
        args.values.extend(separator);
        // `listagg(x, ',') WITHIN GROUP (..)` only orders its rows. The others take the key as their value.
        let only_orders = ["string_agg", "listagg", "group_concat", "array_agg"]
            .iter()
            .any(|it| name.to_string().eq_ignore_ascii_case(it));
        if !within_group.is_empty() && !only_orders {
            let [key] = keys[..] else { return refuse!("WITHIN GROUP takes one sort key") };
            modifiers.within_group = true;
            args.values.insert(0, key.expr);
            if !args.labels.is_empty() {
                args.labels.insert(0, None);
            }
        }
        modifiers.order.extend(keys);
        Ok((args, modifiers))
    }

    /// The arguments of `count(t.*)`. Under an outer join, a row of only NULLs is taken for padding.
    fn rows_counted(&mut self, table: &ast::ObjectName) -> Result<Arguments<'a>> {
        let cx = self.cx;
        let path = self.wanted_path(table)?;
        let block = self.block();
        let columns = block.scope.all().iter().filter(|column| column.is_of(&path));
        let tests: Vec<_> = columns
            .map(|it| cx.expr(Not { arg: cx.expr(IsNull { arg: cx.read(it.col) }) }))
            .collect();
        let pads = block.stand_in.nodes().any(|node| matches!(node.op(), RelOp::Join(Join { kind, .. }) | RelOp::Apply(Apply { kind, .. }) if *kind != JoinKind::Inner));
        if tests.is_empty() {
            return refuse!("there is no table `{table}` here");
        }
        let is_there = When { test: self.any_of(&tests), then: self.truth(Some(true)) };
        let marker = cx.expr(Case { whens: cx.list(&[is_there]), otherwise: self.truth(None) });
        Ok(Arguments { values: Vec::from_iter(pads.then_some(marker)), labels: Vec::new() })
    }

    /// The window of a name, among the first `count` that the select defines.
    fn named_window(&mut self, name: &ast::Ident, count: usize) -> Result<WrittenWindow<'s>> {
        let all = &self.block().named_windows[..count];
        let Some(at) = all.iter().position(|it| self.name(&it.0) == self.name(name)) else {
            return Err(
                Error::new(format!("the window `{name}` is not defined")).or_at(|| name.span)
            );
        };
        match &all[at] {
            ast::NamedWindowDefinition(_, NamedWindowExpr::NamedWindow(other)) => {
                self.named_window(other, at)
            }
            ast::NamedWindowDefinition(own, NamedWindowExpr::WindowSpec(spec)) => {
                self.completed(spec, self.text.marks.exclusion(own.span.start), at)
            }
        }
    }

    fn completed(
        &mut self,
        spec: &'s ast::WindowSpec,
        exclusion: Option<Exclusion>,
        count: usize,
    ) -> Result<WrittenWindow<'s>> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = spec;
        let own = WrittenWindow {
            partition: partition_by,
            order: order_by,
            frame: window_frame.as_ref(),
            exclusion,
        };
        let Some(name) = window_name else { return Ok(own) };
        let base = self.named_window(name, count)?;
        if !own.partition.is_empty()
            || !own.order.is_empty() && !base.order.is_empty()
            || own.frame.is_some() && base.frame.is_some()
        {
            return refuse!("a window that extends `{name}` cannot replace its clauses");
        }
        Ok(WrittenWindow {
            partition: base.partition,
            order: if own.order.is_empty() { base.order } else { own.order },
            frame: own.frame.or(base.frame),
            exclusion: own.exclusion.or(base.exclusion),
        })
    }

    fn window(&mut self, window: &'s WindowType, exclusion: Option<Exclusion>) -> Result<Over<'a>> {
        let count = self.block().named_windows.len();
        let WrittenWindow { partition, order, frame, exclusion } = match window {
            WindowType::NamedWindow(name) => self.named_window(name, count)?,
            WindowType::WindowSpec(spec) => self.completed(spec, exclusion, count)?,
        };
        Ok(Over {
            partition: self.exprs(partition)?,
            order: self.sort_keys(order, Self::expr)?,
            frame: frame.map(|frame| self.frame(frame)).transpose()?,
            exclusion,
        })
    }

    fn frame(
        &mut self,
        ast::WindowFrame { units, start_bound, end_bound }: &'s ast::WindowFrame,
    ) -> Result<Frame<'a>> {
        let units = match units {
            WindowFrameUnits::Rows => FrameUnits::Rows,
            WindowFrameUnits::Range => FrameUnits::Range,
            WindowFrameUnits::Groups => FrameUnits::Groups,
        };
        let start = self.frame_bound(start_bound)?;
        let end =
            end_bound.as_ref().map_or(Ok(FrameBound::CurrentRow), |end| self.frame_bound(end))?;
        match (start, end) {
            (FrameBound::Following(None), _) => {
                refuse!("a frame cannot start at UNBOUNDED FOLLOWING")
            }
            (_, FrameBound::Preceding(None)) => {
                refuse!("a frame cannot end at UNBOUNDED PRECEDING")
            }
            _ => Ok(Frame { units, start, end }),
        }
    }

    fn frame_bound(&mut self, bound: &'s WindowFrameBound) -> Result<FrameBound<'a>> {
        let mut offset = |written: &'s Option<Box<ast::Expr>>| {
            let Some(mut written) = written.as_deref() else { return Ok(None) };
            // The parser takes any text here for an interval, `ROWS '1' PRECEDING` too.
            if let ast::Expr::Interval(ast::Interval { value, leading_field: None, .. }) = written
                && interval_text(value).is_some_and(|text| text.parse::<u64>().is_ok())
            {
                written = value;
            }
            match self.expr(written)? {
                offset if offset.cols().is_empty() && !offset.volatile() => {
                    self.engine.constant(offset).map(Some)
                }
                _ => refuse!("the offset of a frame must be a constant"),
            }
        };
        Ok(match bound {
            WindowFrameBound::CurrentRow => FrameBound::CurrentRow,
            WindowFrameBound::Preceding(written) => FrameBound::Preceding(offset(written)?),
            WindowFrameBound::Following(written) => FrameBound::Following(offset(written)?),
        })
    }
}
