//! cel-go's set relations on lists.

use super::{Form, Price};
use crate::cel::Error;
use crate::cel::compare::contains;
use crate::cel::meter::Meter;
use crate::cel::value::List;
use crate::cel::value::Value::{self, Bool};

const RELATION: [&str; 1] = ["(list(A),list(A)) bool"];

pub const FORMS: &[Form] = &[
    form!("sets.contains", Price::Sets { passes: 1 }, RELATION, |cx|
        [Value::List(whole), Value::List(part)] => Bool(!any(part, false, whole, cx.meter)?),
    ),
    form!("sets.intersects", Price::Sets { passes: 1 }, RELATION, |cx|
        [Value::List(a), Value::List(b)] => Bool(any(a, true, b, cx.meter)?),
    ),
    form!("sets.equivalent", Price::Sets { passes: 2 }, RELATION, |cx|
        [Value::List(a), Value::List(b)] => Bool(!any(a, false, b, cx.meter)? && !any(b, false, a, cx.meter)?),
    ),
];

/// Whether some item is in the list, or with `present` false, is missing from it.
fn any(items: &List<'_>, present: bool, list: &List<'_>, meter: &mut Meter) -> Result<bool, Error> {
    meter.work(items.len())?;
    for item in items.iter() {
        if contains(list, &item?, meter)? == present {
            return Ok(true);
        }
    }
    Ok(false)
}
