//! The greatest cost that the server estimates for an expression: cel-go's `checker.Cost`, with Kubernetes'
//! `CostEstimator`. Only the upper bound decides anything.

mod size;

use self::size::{Entries, Path, Size, Step};
use super::Schema;
use super::ast::{Access, Call, Expr, Fold, FoldKind, Kind, Literal};
use super::check::Checked;
use super::library::{Overload, Price};
use super::meter::{AUTHORIZATION_COST, LIST_COST, MAP_COST, matching, scaled, traversal};
use super::types::Type;

pub fn max_cost(root: &Expr, checked: &Checked<'_>, subject: Option<&dyn Schema>) -> u64 {
    Estimator { checked, subject, locals: Vec::new() }.estimate(root).cost
}

struct Estimator<'e, 's> {
    checked: &'e Checked<'s>,
    subject: Option<&'e dyn Schema>,
    locals: Vec<Estimate<'e>>,
}

#[derive(Clone, Default)]
struct Estimate<'e> {
    cost: u64,
    path: Path<'e>,
    /// The size, once it is settled.
    size: Option<Size>,
    /// For a macro's variable, the size to assume if neither the schema nor its type gives one.
    fallback: Option<Size>,
    entries: Option<Entries>,
}

fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

fn is_scalar(found: &Type<'_>) -> bool {
    found.is_one_of(&["bool", "int", "uint", "double", "duration", "timestamp"])
        || found.parameters_of("optional").is_some_and(|inner| is_scalar(&inner[0]))
}

impl<'e> Estimator<'e, '_> {
    fn type_of(&self, expr: &Expr) -> &Type<'_> {
        &self.checked.types[expr.id]
    }

    fn size_at(&self, path: &Path<'_>) -> Option<Size> {
        path.size_in(self.subject?)
    }

    /// `computeSize`.
    fn known_size(&self, expr: &Expr, estimate: &Estimate<'_>) -> Option<Size> {
        let of_type = || is_scalar(self.type_of(expr)).then_some(Size::exactly(1));
        estimate.size.or_else(|| self.size_at(&estimate.path)).or_else(of_type).or(estimate.fallback)
    }

    /// An estimate whose size is settled now.
    fn sized(&mut self, expr: &'e Expr) -> Estimate<'e> {
        let estimate = self.estimate(expr);
        Estimate { size: self.known_size(expr, &estimate), ..estimate }
    }

    fn estimate(&mut self, expr: &'e Expr) -> Estimate<'e> {
        let of_size =
            |cost, size: usize| Estimate { cost, size: Some(Size::exactly(size as u64)), ..Estimate::default() };
        match &expr.kind {
            Kind::Literal(Literal::String(text)) => of_size(0, text.chars().count()),
            Kind::Literal(Literal::Bytes(bytes)) => of_size(0, bytes.len()),
            Kind::Literal(_) | Kind::Unknown(_) => of_size(0, 1),
            Kind::Global(_) | Kind::Type(_) => {
                Estimate { cost: 1, path: Path::default().then(Step::Element), ..Estimate::default() }
            }
            Kind::Local(slot) => Estimate { cost: 1, ..self.locals[*slot].clone() },
            Kind::Select(operand, field, access) => {
                let Estimate { cost, path, .. } = self.estimate(operand);
                let has_fields =
                    matches!(self.type_of(operand), Type::Applied("map", _) | Type::Object(_) | Type::Record(_));
                let (step, path) = match access {
                    Access::Plain => (has_fields.into(), path.then(Step::Field(field))),
                    Access::Optional => (1, Path::default()),
                    Access::Test => (0, Path::default()),
                };
                Estimate { cost: total([cost, step]), path, ..Estimate::default() }
            }
            Kind::Index(pair, access) => {
                let (operand, index) = (self.sized(&pair[0]), self.sized(&pair[1]));
                let mut item = Estimate { cost: total([operand.cost, index.cost, 1]), ..Estimate::default() };
                if *access == Access::Plain && !self.type_of(&pair[0]).is_one_of(&["optional"]) {
                    item.path = operand.path.then(Step::Element);
                    item.size = operand.entries.map(|entries| entries.value).or_else(|| self.size_at(&item.path));
                }
                item
            }
            Kind::Logic(pair, _) => of_size(total(pair.iter().map(|side| self.estimate(side).cost)), 1),
            Kind::Conditional(parts) => {
                let [condition, yes, no] = parts.each_ref().map(|part| self.sized(part));
                Estimate {
                    cost: total([condition.cost, yes.cost.max(no.cost)]),
                    size: Some(yes.bounds().union(no.bounds())),
                    entries: Entries::union(yes.entries, no.entries),
                    ..Estimate::default()
                }
            }
            Kind::Call(call) => self.call(expr, call),
            Kind::List(items, _) => {
                let (cost, value) = self.all_of(items.iter().map(|item| &item.value));
                Estimate { entries: Some(Entries::of_list(value)), ..of_size(total([cost, LIST_COST]), items.len()) }
            }
            Kind::Map(written) => {
                let (key_cost, key) = self.all_of(written.iter().map(|(key, _)| key));
                let (value_cost, value) = self.all_of(written.iter().map(|(_, item)| &item.value));
                let entries = Some(Entries { is_list: false, key, value });
                Estimate { entries, ..of_size(total([key_cost, value_cost, MAP_COST]), written.len()) }
            }
            Kind::Fold(fold) if matches!(fold.kind, FoldKind::OptMap | FoldKind::OptFlatMap) => self.opt_map(fold),
            Kind::Fold(fold) => self.fold(fold),
        }
    }

    /// The total cost of some expressions, and bounds on the size of any one.
    fn all_of(&mut self, exprs: impl Iterator<Item = &'e Expr>) -> (u64, Size) {
        let each = exprs.map(|expr| self.sized(expr)).map(|estimate| (estimate.cost, estimate.bounds()));
        each.reduce(|a, b| (total([a.0, b.0]), a.1.union(b.1))).unwrap_or((0, Size::exactly(0)))
    }

    fn call(&mut self, expr: &Expr, call: &'e Call) -> Estimate<'e> {
        // The receiver is estimated last, which matters to paths that share a step.
        let (receiver, rest) = call.args.split_at(call.member.into());
        let mut args: Vec<_> = rest.iter().chain(receiver).map(|arg| self.sized(arg)).collect();
        args.rotate_right(receiver.len());
        let mut result = Estimate::default();
        for overload in &self.checked.overloads[expr.id] {
            let (cost, size) = self.price(overload, call, &args);
            result.cost = result.cost.max(cost);
            result.size = [result.size, size].into_iter().flatten().reduce(Size::union);
            match overload.price {
                Price::Dyn => result.entries = args[0].entries,
                Price::JoinLists => result.entries = Entries::union(args[0].entries, args[1].entries),
                _ => {}
            }
        }
        Estimate { cost: total(args.iter().map(|arg| arg.cost).chain([result.cost])), ..result }
    }

    /// The cost of a call without that of its arguments, and the size of its result.
    fn price(&self, overload: &Overload, call: &Call, args: &[Estimate<'e>]) -> (u64, Option<Size>) {
        let size = |index: usize| args.get(index).map_or(0, |arg| arg.bounds().max);
        let count = |index: usize| call.args.get(index)?.as_int().map(|count| count.max(0) as u64);
        let giving = |cost: u64, size: u64| (cost, Some(Size::up_to(size)));
        let new_list = |size: u64, factor: f64| giving(total([scaled(size, factor), 1, LIST_COST]), size);
        let is_text = |found: &Type<'_>| found.is_one_of(&["string", "bytes"]);
        let item_size = || {
            let path = Some(&args[0].path).filter(|path| !path.is_empty());
            path.and_then(|path| self.size_at(&path.copied_then(Step::Element))).unwrap_or(Size::UNKNOWN).max
        };
        let item_type = || self.type_of(&call.args[0]).parameters_of("list").map(|item| &item[0]);
        let cost = match overload.price {
            Price::Unit | Price::Fallback => 1,
            Price::Dyn => return (1, args[0].size),
            Price::Equality if call.function.name == "_==_" => {
                match (self.type_of(&call.args[0]), self.type_of(&call.args[1])) {
                    (Type::Named("Format"), Type::Named("Format")) => traversal(64),
                    (Type::Named("URL"), Type::Named("URL")) => traversal(args[1].size.map_or(1, |size| size.max)),
                    (Type::Named(a), Type::Named(b)) if a == b && a.starts_with(char::is_uppercase) => 1,
                    _ => traversal(size(0).min(size(1))),
                }
            }
            Price::Equality | Price::Order => traversal(size(0).min(size(1))),
            Price::InList => scaled(size(1), 1.0),
            Price::JoinLists => return (1, Some(args[0].bounds().plus(args[1].bounds()))),
            Price::JoinText => {
                return (traversal(total([size(0), size(1)])), Some(args[0].bounds().plus(args[1].bounds())));
            }
            Price::Affix => traversal(size(1)),
            Price::ToBytes => return giving(traversal(size(0)), size(0).wrapping_mul(4)),
            Price::FromBytes => return giving(traversal(size(0)), size(0)),
            Price::Quote => return giving(traversal(size(0)), size(0).wrapping_mul(2).wrapping_add(2)),
            Price::Format | Price::Parse => traversal(size(0)),
            Price::Rewrite => return (traversal(size(0)), Some(args[0].bounds())),
            Price::ParseTwice => scaled(size(0), 0.2),
            Price::Contains => traversal(size(0)).saturating_mul(traversal(size(1))),
            Price::Matches if !call.member => 1,
            Price::Matches => matching(size(0), size(1)),
            Price::Find => return giving(matching(size(0), size(1)), size(0)),
            Price::Replace => {
                return (scaled(size(0), 0.2), Some(args[0].bounds().replacing(args[1].bounds(), args[2].bounds())));
            }
            Price::Split => {
                let pieces = call.args.get(2).and_then(Expr::as_int).map_or(size(0), i64::cast_unsigned);
                return giving(scaled(size(0), 0.2), pieces);
            }
            Price::Join => {
                let items = item_type().map_or(0, |_| size(0).saturating_mul(item_size()));
                let joined = total([items, size(1).saturating_mul(size(0).saturating_sub(1))]);
                return giving(traversal(joined), joined);
            }
            Price::Walk => match item_type() {
                Some(item) if is_text(item) => size(0).saturating_mul(total([1, traversal(item_size())])),
                Some(_) => size(0),
                None => traversal(size(0)),
            },
            Price::Network { extra } => {
                total([4, extra, if is_text(&overload.signature.parameters[1]) { traversal(size(1)) } else { 0 }])
            }
            Price::Validate => scaled(traversal(size(1)), 32.0),
            Price::Authorize => AUTHORIZATION_COST,
            Price::Selector => total([LIST_COST, traversal(size(1)), scaled(scaled(size(1), 0.5), 50.0)]),
            Price::Sets { passes } => total([scaled(size(0).saturating_mul(size(1)), passes as f64), 1]),
            Price::Slice => return new_list(count(2).unwrap_or(size(0)).wrapping_sub(count(1).unwrap_or(0)), 1.0),
            Price::Range => return new_list(count(0).unwrap_or(u64::MAX), 1.0),
            Price::Reverse => return new_list(size(0), 1.0),
            Price::Flatten => {
                return new_list(size(0), if args.len() > 1 { count(1).unwrap_or(u64::MAX) } else { 1 } as f64);
            }
            Price::Sort | Price::Distinct => {
                let of_text = overload.signature.result.parameters_of("list").is_some_and(|item| is_text(&item[0]));
                return new_list(size(0).saturating_mul(size(0)), if of_text { 2.1 } else { 2.0 });
            }
        };
        (cost, None)
    }

    /// The costs here are those of the loops that cel-go expands each macro to.
    fn fold(&mut self, fold: &'e Fold) -> Estimate<'e> {
        let (range, outer) = (self.estimate(&fold.range), self.locals.len());
        let is_list = range.entries.map_or(self.type_of(&fold.range).is_one_of(&["list"]), |entries| entries.is_list);
        let variable = |step, fallback| Estimate { path: range.path.then(step), fallback, ..Estimate::default() };
        if fold.pairs || !is_list {
            let key = variable(if is_list { Step::Position } else { Step::Key }, range.entries.map(|e| e.key));
            self.locals.push(key);
        }
        if fold.pairs || is_list {
            self.locals.push(variable(Step::Element, range.entries.map(|entries| entries.value)));
        }
        let filter = fold.filter.as_ref().map_or(0, |filter| self.estimate(filter).cost);
        let body = self.sized(&fold.body);
        self.locals.truncate(outer);
        let count = self.known_size(&fold.range, &range).unwrap_or(Size::UNKNOWN);
        let squared = Size::up_to(count.max.saturating_mul(count.max));
        let (once, each, size) = match fold.kind {
            FoldKind::All => (1, 3, Size::exactly(1)),
            FoldKind::Exists => (1, 4, Size::exactly(1)),
            FoldKind::ExistsOne => (2, 2, Size::exactly(1)),
            FoldKind::TransformMap => (MAP_COST + 1, 3, count),
            FoldKind::TransformMapEntry => (MAP_COST + 1, 2, count),
            FoldKind::SortBy => {
                let key = self.type_of(&fold.body);
                let factor = if key.is_one_of(&["string", "bytes"]) || *key == Type::Dyn { 2.1 } else { 2.0 };
                (total([3 * LIST_COST + 4, scaled(squared.max, factor)]), LIST_COST + 2, squared)
            }
            _ => (LIST_COST + 1, LIST_COST + 2, count),
        };
        Estimate {
            cost: total([range.cost, once, count.max.saturating_mul(total([each, filter, body.cost]))]),
            size: Some(size),
            entries: (fold.kind == FoldKind::List).then(|| Entries::of_list(Size::up_to(body.bounds().max))),
            ..Estimate::default()
        }
    }

    /// `o.optMap(v, body)` is `o.hasValue() ? optional.of(bind(v, o.value(), body)) : optional.none()`.
    fn opt_map(&mut self, fold: &'e Fold) -> Estimate<'e> {
        let range = self.estimate(&fold.range).cost;
        self.locals.push(Estimate::default());
        let body = self.estimate(&fold.body).cost;
        self.locals.pop();
        let calls = if fold.kind == FoldKind::OptMap { 3 } else { 2 };
        Estimate { cost: total([range, range, body, LIST_COST, calls]), ..Estimate::default() }
    }
}

impl Estimate<'_> {
    fn bounds(&self) -> Size {
        self.size.unwrap_or(Size::UNKNOWN)
    }
}
