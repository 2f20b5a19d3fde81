//! Kubernetes' list library, and cel-go's list extensions.

use std::cmp::Ordering;

use super::operators::{add, bytes};
use super::{Form, Price};
use crate::cel::compare::{order, same};
use crate::cel::error::{Error, failed};
use crate::cel::meter::Meter;
use crate::cel::value::Value::{self, Bool, Double, Duration, Int};
use crate::cel::value::{List, Outcome};

pub const FORMS: &[Form] = &[
    form!("isSorted", Price::Walk, ["list(C).() bool"], |cx| [Value::List(list)] => {
        Bool(comparable(list, cx.meter)?.is_sorted_by(|a, b| order(a, b) != Ok(Ordering::Greater)))
    }),
    form!("sum", Price::Walk, ["list(N).() N"], |cx| [Value::List(list)] => sum(list, cx.meter)?),
    form!("min", Price::Walk, ["list(C).() C"], |cx| [Value::List(list)] => extreme(list, Ordering::Less, cx.meter)?),
    form!("max", Price::Walk, ["list(C).() C"], |cx| [Value::List(list)] => extreme(list, Ordering::Greater, cx.meter)?),
    form!("indexOf", Price::Walk, ["list(A).(A) int"], |cx|
        [Value::List(list), item] => search(list.iter().enumerate(), item, cx.meter)?,
    ),
    form!("lastIndexOf", Price::Walk, ["list(A).(A) int"], |cx|
        [Value::List(list), item] => search(list.iter().enumerate().rev(), item, cx.meter)?,
    ),
];

pub const EXTENSIONS: &[Form] = &[
    form!("slice", Price::Slice, ["list(A).(int,int) list(A)"], |cx| [Value::List(list), Int(start), Int(end)] => {
        if *start < 0 || start > end || *end > list.len() as i64 {
            return Err(failed("the bounds of slice() are out of range"));
        }
        build((*start as usize..*end as usize).map(|index| list.at(index)), cx.meter)?
    }),
    form!("flatten", Price::Flatten, ["list(list(A)).() list(A)", "list(dyn).(int) list(dyn)"], |cx|
        [Value::List(list)] => flatten(list, 1, cx.meter)?,
        [Value::List(list), Int(depth)] => flatten(list, *depth, cx.meter)?,
    ),
    form!("sort", Price::Sort, ["list(C).() list(C)"], |cx|
        [Value::List(list)] => sort_by(list, &comparable(list, cx.meter)?, cx.meter)?,
    ),
    form!("reverse", Price::Reverse, ["list(A).() list(A)"], |cx| [Value::List(list)] => build(list.iter().rev(), cx.meter)?),
    form!("distinct", Price::Distinct, ["list(A).() list(A)"], |cx| [Value::List(list)] => {
        let mut kept = Vec::new();
        for item in list.iter() {
            let item = item?;
            if let Int(-1) = search(kept.iter().cloned().map(Ok).enumerate(), &item, cx.meter)? {
                kept.push(item);
            }
        }
        Value::list(kept)
    }),
    form!("lists.range", Price::Range, ["(int) list(int)"], |cx|
        [Int(end)] => build((0..usize::try_from(*end).unwrap_or(0)).map(|index| Ok(Int(index as i64))), cx.meter)?,
    ),
];

fn build<'v>(items: impl ExactSizeIterator<Item = Outcome<'v>>, meter: &mut Meter) -> Outcome<'v> {
    meter.allocate_items(items.len())?;
    items.collect::<Result<_, _>>().map(Value::list)
}

/// The items of a list, which must all be of types that have an order.
fn comparable<'v>(list: &List<'v>, meter: &mut Meter) -> Result<Vec<Value<'v>>, Error> {
    let check = |item: Outcome<'v>| {
        let item = item?;
        meter.scan(16 + bytes(&item).len())?;
        if !matches!(item, Double(_)) {
            order(&item, &item)?;
        }
        Ok(item)
    };
    list.iter().map(check).collect()
}

fn sum<'v>(list: &List<'v>, meter: &mut Meter) -> Outcome<'v> {
    meter.work(list.len())?;
    let zero = match list.iter().next().transpose()? {
        Some(Double(_)) => Double(0.0),
        Some(Duration(_)) => Duration(0),
        Some(Value::Uint(_)) => Value::Uint(0),
        _ => Int(0),
    };
    list.iter().try_fold(zero, |sum, item| add(&sum, &item?))
}

fn extreme<'v>(list: &List<'v>, wanted: Ordering, meter: &mut Meter) -> Outcome<'v> {
    let better = |best, item| if order(&item, &best) == Ok(wanted) { item } else { best };
    comparable(list, meter)?.into_iter().reduce(better).ok_or(failed("min() or max() of an empty list"))
}

fn search<'v>(items: impl Iterator<Item = (usize, Outcome<'v>)>, wanted: &Value<'_>, meter: &mut Meter) -> Outcome<'v> {
    for (index, item) in items {
        if same(&item?, wanted, meter)? {
            return Ok(Int(index as i64));
        }
    }
    Ok(Int(-1))
}

fn flatten<'v>(list: &List<'v>, depth: i64, meter: &mut Meter) -> Outcome<'v> {
    fn append<'v>(list: &List<'v>, depth: i64, flat: &mut Vec<Value<'v>>, meter: &mut Meter) -> Result<(), Error> {
        meter.allocate_items(list.len())?;
        list.iter().try_for_each(|item| match item? {
            Value::List(inner) if depth > 0 => append(&inner, depth - 1, flat, meter),
            item => {
                flat.push(item);
                Ok(())
            }
        })
    }
    if depth < 0 {
        return Err(failed("the depth of flatten() is negative"));
    }
    let mut flat = Vec::new();
    append(list, depth, &mut flat, meter).map(|()| Value::list(flat))
}

/// The list in the order of its keys, one for each item.
pub fn sort_by<'v>(list: &List<'v>, keys: &[Value<'v>], meter: &mut Meter) -> Outcome<'v> {
    for key in keys {
        meter.scan((16 + bytes(key).len()) * keys.len().ilog2() as usize)?;
        if key.type_name() != keys[0].type_name() || order(key, key).is_err() {
            return Err(failed("the keys of a sort are not all of one ordered type"));
        }
    }
    let mut indexes: Vec<_> = (0..keys.len()).collect();
    indexes.sort_by(|a, b| order(&keys[*a], &keys[*b]).unwrap_or(Ordering::Equal));
    build(indexes.into_iter().map(|index| list.at(index)), meter)
}
