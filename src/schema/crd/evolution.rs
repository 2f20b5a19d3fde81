//! What a change to a CRD's schema does to objects that are already stored.

use std::hash::{BuildHasher, Hash};

use foldhash::HashSet;
use foldhash::quality::FixedState;
use serde_json::Value;

use crate::finding::Code;
use crate::schema::check::validate::Validator;
use crate::schema::check::{implicit_field, normalize};
use crate::schema::{Bound, Checks, Kind, ListType, Node, Span, Type, builtin};
use crate::syntax::{FieldPath, Trail};

/// What a new schema does to a field that the old one had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Stored values are pruned.
    Dropped,
    /// Stored values have the wrong type.
    Retyped,
    /// Stored values may break a new constraint or rule.
    Tightened,
}

type Effects = Vec<(FieldPath, Effect)>;

/// What `kind`'s schema would do to a stored object, status included, field by field.
pub fn effects_on(kind: &Kind, stored: &Value) -> Effects {
    let mut effects = Vec::new();
    let mut object = stored.clone();
    normalize::prune(&kind.schema, true, &mut object, &Trail::Root, &mut |_, at| {
        effects.push((at.into(), Effect::Dropped))
    });
    super::as_read(kind, &mut object);
    let mut faults = Vec::new();
    Validator::new(builtin::DEFAULT).run(&kind.schema, true, &object, None, &Trail::Root, &mut faults);
    effects.extend(faults.into_iter().filter(|fault| fault.is_error()).map(|fault| {
        (
            fault.field.unwrap_or_default(),
            if fault.code == Code::WrongType { Effect::Retyped } else { Effect::Tightened },
        )
    }));
    effects.dedup();
    effects
}

/// The fields of `old`'s objects that `new` would affect. `[*]` stands for every item or key.
pub fn changes(old: &Kind, new: &Kind) -> Effects {
    let mut effects = Vec::new();
    compare(&old.schema, &new.schema, &Trail::Root, &mut effects);
    effects.sort_by(|a, b| a.0.cmp(&b.0));
    effects.dedup();
    effects
}

fn compare(old: &Node, new: &Node, at: &Trail<'_>, effects: &mut Effects) {
    if old.digest == new.digest {
        return;
    }
    let widened = matches!(
        (old.ty, new.ty),
        (_, Type::Any) | (Type::Integer, Type::Number) | (Type::Integer | Type::String, Type::IntOrString)
    );
    if old.ty != new.ty && !widened {
        effects.push((at.into(), Effect::Retyped));
        return;
    }
    if is_tighter(old, new) {
        effects.push((at.into(), Effect::Tightened));
    }
    let is_defaulted = |name: &str| new.properties.get(name).is_some_and(|field| field.default.is_some());
    for name in beyond(&new.required, &old.required).filter(|name| !is_defaulted(name)) {
        effects.push(((&at.field(name)).into(), Effect::Tightened));
    }
    if let (Some(old), Some(new)) = (&old.items, &new.items) {
        compare(old, new, &at.key("*"), effects);
    }
    compare_fields(old, new, at, effects);
}

fn compare_fields(old: &Node, new: &Node, at: &Trail<'_>, effects: &mut Effects) {
    let keeps_all =
        |node: &Node| node.preserve_unknown || node.checks.as_ref().is_some_and(|checks| checks.never_pruned);
    let is_kept =
        |name: &str| keeps_all(new) || (new.embedded || matches!(at, Trail::Root)) && implicit_field(name).is_some();
    // A value that was merely preserved may have been anything.
    let anything = Node { preserve_unknown: true, nullable: true, ..Node::default() };
    let undeclared = old.additional.as_deref().or(keeps_all(old).then_some(&anything));
    for (name, field) in &old.properties {
        match new.child(name) {
            Some(successor) if matches!(at, Trail::Root) && name == "metadata" => {
                effects.extend((field.digest != successor.digest).then(|| ("metadata".into(), Effect::Tightened)));
            }
            Some(successor) => compare(field, successor, &at.field(name), effects),
            None if is_kept(name) => {}
            None => effects.push(((&at.field(name)).into(), Effect::Dropped)),
        }
    }
    let Some(undeclared) = undeclared else { return };
    for (name, field) in new.properties.iter().filter(|(name, _)| !old.properties.contains_key(*name)) {
        compare(undeclared, field, &at.field(name), effects);
    }
    match &new.additional {
        Some(entry) => compare(undeclared, entry, &at.key("*"), effects),
        None if keeps_all(new) || !matches!(new.ty, Type::Object | Type::Any) => {}
        None => effects.push(((&at.key("*")).into(), Effect::Dropped)),
    }
}

/// Whether a value that `old` allowed might break one of `new`'s own constraints.
fn is_tighter(old: &Node, new: &Node) -> bool {
    let none = Checks::default();
    let (was, is) = (old.checks.as_deref().unwrap_or(&none), new.checks.as_deref().unwrap_or(&none));
    let fewer_choices = old.choices.is_empty() || beyond(&old.choices, &new.choices).next().is_some();
    !new.choices.is_empty() && fewer_choices
        || !new.format.is_empty() && new.format != old.format
        || new.list_type != ListType::Atomic && new.list_type != old.list_type
        || old.nullable && !new.nullable
        || new.embedded && !old.embedded
        || beyond(new.rules.written().iter().map(|rule| &rule.rule), old.rules.written().iter().map(|rule| &rule.rule))
            .next()
            .is_some()
        || is_closer(&was.minimum, &is.minimum, 1.0)
        || is_closer(&was.maximum, &is.maximum, -1.0)
        || [(was.length, is.length), (was.items, is.items), (was.fields, is.fields)].into_iter().any(is_narrower)
        || is.closed && !was.closed
        || is.multiple_of.is_some() && is.multiple_of != was.multiple_of
        || is.pattern.is_some() && differs(&was.pattern, &is.pattern)
        || is.scale.is_some() && is.scale != was.scale
        || is.not.is_some() && differs(&was.not, &is.not)
        || [(&was.all_of, &is.all_of), (&was.any_of, &is.any_of), (&was.one_of, &is.one_of)]
            .into_iter()
            .any(|(was, is)| !is.is_empty() && differs(was, is))
}

/// Those of `these` that `those` lacks.
fn beyond<T: Hash + Eq>(
    these: impl IntoIterator<Item = T>,
    those: impl IntoIterator<Item = T>,
) -> impl Iterator<Item = T> {
    let those: HashSet<_> = those.into_iter().collect();
    these.into_iter().filter(move |this| !those.contains(this))
}

fn differs<T: Hash>(a: T, b: T) -> bool {
    FixedState::default().hash_one(a) != FixedState::default().hash_one(b)
}

/// `inward` is 1 for a minimum and -1 for a maximum.
fn is_closer(old: &Option<Bound>, new: &Option<Bound>, inward: f64) -> bool {
    let rank = |bound: &Option<Bound>| {
        bound.as_ref().map(|bound| (bound.limit.as_f64().map(|limit| limit * inward), bound.exclusive))
    };
    rank(new) > rank(old)
}

fn is_narrower((old, new): (Span, Span)) -> bool {
    new.min > old.min || new.max.unwrap_or(i64::MAX) < old.max.unwrap_or(i64::MAX)
}
