//! Optional values.

use super::{Form, Price};
use crate::cel::error::{MISMATCH, failed};
use crate::cel::meter::Meter;
use crate::cel::value::Value::{self, Bool, Optional};
use crate::cel::value::{List, Map, Outcome};

pub const FORMS: &[Form] = &[
    form!("optional.none", Price::Unit, ["() optional(A)"], [] => Optional(None)),
    form!("optional.of", Price::Unit, ["(A) optional(A)"], [value] => Value::optional(Some(value.clone()))),
    form!("optional.ofNonZeroValue", Price::Unit, ["(A) optional(A)"],
        [value] => Value::optional((!is_zero(value)).then(|| value.clone())),
    ),
    form!("hasValue", Price::Unit, ["optional(A).() bool"], [Optional(inner)] => Bool(inner.is_some())),
    form!("value", Price::Unit, ["optional(A).() A"],
        [Optional(inner)] => inner.as_deref().ok_or(failed("value() of an empty optional"))?.clone(),
    ),
    form!("or", Price::Fallback, ["optional(A).(optional(A)) optional(A)"],
        [value @ Optional(Some(_)), _] | [Optional(None), value] => value.clone(),
    ),
    form!("orValue", Price::Fallback, ["optional(A).(A) A"],
        [Optional(inner), fallback] => inner.as_deref().unwrap_or(fallback).clone(),
    ),
];

pub const ON_LISTS: &[Form] = &[
    form!("first", Price::Unit, ["list(A).() optional(A)"],
        [Value::List(list)] => Value::optional(list.iter().next().transpose()?),
    ),
    form!("last", Price::Unit, ["list(A).() optional(A)"],
        [Value::List(list)] => Value::optional(list.iter().next_back().transpose()?),
    ),
    form!("optional.unwrap", Price::Unit, ["(list(optional(A))) list(A)"], |cx| [Value::List(list)] => unwrap(list, cx.meter)?),
    form!("unwrapOpt", Price::Unit, ["list(optional(A)).() list(A)"], |cx| [Value::List(list)] => unwrap(list, cx.meter)?),
];

/// The lists and maps that a schema types are never zero, even when they are empty.
fn is_zero(value: &Value<'_>) -> bool {
    match value {
        Value::List(List::Json(_, Some(_)) | List::Built(_, Some(_))) | Value::Map(Map::Json(_, Some(_))) => false,
        Value::Null | Bool(false) | Value::Int(0) | Value::Uint(0) | Value::Duration(0) => true,
        Value::Double(number) => *number == 0.0,
        Value::String(text) => text.is_empty(),
        other => other.size() == Some(0),
    }
}

fn unwrap<'v>(list: &List<'v>, meter: &mut Meter) -> Outcome<'v> {
    meter.allocate_items(list.len())?;
    let mut present = Vec::new();
    for item in list.iter() {
        let Optional(inner) = item? else { return Err(MISMATCH) };
        present.extend(inner.as_deref().cloned());
    }
    Ok(Value::list(present))
}
