//! Equality, order and concatenation, with the rules of sets and map lists.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value as Json;

use super::error::{Error, MISMATCH, failed};
use super::meter::Meter;
use super::schema::{Schema, Shape, Uniqueness, escape};
use super::value::{Key, List, Map, Value};

/// The order of two values. Numbers of different types compare by value.
pub fn order(left: &Value<'_>, right: &Value<'_>) -> Result<Ordering, Error> {
    use Value::*;
    let doubles = |a: f64, b: f64| a.partial_cmp(&b).ok_or(failed("NaN has no order"));
    Ok(match (left, right) {
        (Int(a), Int(b)) | (Duration(a), Duration(b)) => a.cmp(b),
        (Uint(a), Uint(b)) => a.cmp(b),
        (Int(a), Uint(b)) => i128::from(*a).cmp(&i128::from(*b)),
        (Double(a), Double(b)) => doubles(*a, *b)?,
        (Int(a), Double(b)) => doubles(*a as f64, *b)?,
        (Uint(a), Double(b)) => doubles(*a as f64, *b)?,
        (Uint(_), Int(_)) | (Double(_), Int(_) | Uint(_)) => order(right, left)?.reverse(),
        (Bool(a), Bool(b)) => a.cmp(b),
        (String(a), String(b)) => str::cmp(a, b),
        (Bytes(a), Bytes(b)) => a.cmp(b),
        (Timestamp(a), Timestamp(b)) => a.cmp(b),
        _ => return Err(MISMATCH),
    })
}

/// `==`. Values of different types are unequal, except that Kubernetes' own types make that an error.
pub fn equal(left: &Value<'_>, right: &Value<'_>, meter: &mut Meter) -> Result<bool, Error> {
    use Value::*;
    meter.work(1)?;
    Ok(match (left, right) {
        (String(a), String(b)) => meter.scan(a.len().min(b.len())).map(|()| **a == **b)?,
        (Bytes(a), Bytes(b)) => meter.scan(a.len().min(b.len())).map(|()| a == b)?,
        (Null, Null) => true,
        (Null, _) | (_, Null) => false,
        (List(a), List(b)) => a.len() == b.len() && equal_lists(a, b, meter)?,
        (Map(a), Map(b)) => a.len() == b.len() && equal_maps(a, b, meter)?,
        (Type(a), Type(b)) => a == b,
        (Optional(Some(a)), Optional(Some(b))) => equal(a, b, meter)?,
        (Optional(None), Optional(None)) => true,
        (Ip(a), Ip(b)) => a == b,
        (Cidr(a), Cidr(b)) => a == b,
        (Url(a), Url(b)) => a == b,
        (Quantity(a), Quantity(b)) => a.value == b.value,
        (Semver(a), Semver(b)) => a == b,
        (Format(a), Format(b)) => a.name == b.name,
        (Ip(_) | Cidr(..) | Url(_) | Quantity(_) | Semver(_) | Format(_) | Authorization(_), _)
        | (List(super::value::List::Json(_, Some(_))) | Map(super::value::Map::Json(_, Some(_))), _) => {
            return Err(MISMATCH);
        }
        _ => order(left, right).is_ok_and(Ordering::is_eq),
    })
}

/// Equality where an error of the server's counts as "different", as in `!=` and searches.
pub fn same(left: &Value<'_>, right: &Value<'_>, meter: &mut Meter) -> Result<bool, Error> {
    equal(left, right, meter).or_else(|error| if error.is_ours() { Err(error) } else { Ok(false) })
}

pub fn contains(list: &List<'_>, wanted: &Value<'_>, meter: &mut Meter) -> Result<bool, Error> {
    for item in list.iter() {
        if same(&item?, wanted, meter)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn uniqueness<'a>(list: &List<'a>) -> Uniqueness<'a> {
    list.schema().map_or(Uniqueness::Position, Schema::uniqueness)
}

/// The left list's type decides whether order matters. The lengths are equal.
fn equal_lists(left: &List<'_>, right: &List<'_>, meter: &mut Meter) -> Result<bool, Error> {
    match uniqueness(left) {
        Uniqueness::Position => {
            for (a, b) in left.iter().zip(right.iter()) {
                if !equal(&a?, &b?, meter)? {
                    return Ok(false);
                }
            }
        }
        Uniqueness::Value => {
            let members = members(left, meter)?;
            for item in right.iter() {
                // An item that does not fit its schema is no error here: it is just not in the set.
                let Ok(item) = item else { return Ok(false) };
                if !member(&item, meter)?.is_some_and(|item| members.contains(&item)) {
                    return Ok(false);
                }
            }
        }
        Uniqueness::Keys(keys) => {
            let positions = positions(left, keys, meter)?;
            for item in right.iter() {
                let item = item?;
                match positions.get(&identity(&item, keys, meter)?) {
                    Some(position) if equal(&left.at(*position)?, &item, meter)? => {}
                    _ => return Ok(false),
                }
            }
        }
    }
    Ok(true)
}

/// The sizes are equal.
fn equal_maps(left: &Map<'_>, right: &Map<'_>, meter: &mut Meter) -> Result<bool, Error> {
    if let Map::Json(fields, Some(schema)) = left
        && schema.shape() == Shape::Object
    {
        for (name, json) in *fields {
            let agree = match (schema.property(name), right) {
                (Some(_), _) => match (left.field(name), right.field(name)) {
                    (Some(a), Some(b)) => equal(&a?, &b?, meter)?,
                    (None, other) if meter.tariff.nulls_differ => matches!(other, Some(Ok(Value::Null))),
                    (a, b) => a.is_none() && b.is_none(),
                },
                // An undeclared field counts only if both sides have it (`unstructuredMap.Equal`).
                (None, Map::Json(others, Some(_))) => match others.get(name) {
                    Some(other) => equal(&Value::from_json(json, None)?, &Value::from_json(other, None)?, meter)?,
                    None => true,
                },
                (None, _) => return Err(MISMATCH),
            };
            if !agree {
                return Ok(false);
            }
        }
        return Ok(true);
    }
    for (key, value) in left.iter() {
        match right.get(&key) {
            Some(other) if equal(&value?, &other.clone()?, meter)? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// An item as a set knows it: by its Go value, so that `1` and `1.0` differ and a time equals nothing that is stored.
type Member = (&'static str, Key);

fn member(item: &Value<'_>, meter: &mut Meter) -> Result<Option<Member>, Error> {
    meter.work(4)?;
    match item {
        Value::List(_) | Value::Map(_) | Value::Bytes(_) => {
            return Err(meter.abort(failed("the API server cannot compare or join sets of objects, lists or bytes")));
        }
        Value::String(text) => meter.scan(text.len())?,
        _ => {}
    }
    Ok(item.key().map(|key| (item.type_name(), key)))
}

/// A set's items as they are stored, before the schema types them (`unstructuredSetList.getSet`).
fn members(set: &List<'_>, meter: &mut Meter) -> Result<BTreeSet<Member>, Error> {
    let stored = match set {
        List::Json(items, _) => &List::Json(items, None),
        built => built,
    };
    stored.iter().filter_map(|item| item.and_then(|item| member(&item, meter)).transpose()).collect()
}

/// The key fields of a map list's item. The server looks them up by their escaped names (`toMapKey`).
fn identity(item: &Value<'_>, keys: &[String], meter: &mut Meter) -> Result<Vec<Option<Member>>, Error> {
    let Value::Map(Map::Json(fields, _)) = item else { return Ok(Vec::new()) };
    let field = |key: &String| fields.get(&*escape(key)).unwrap_or(&Json::Null);
    keys.iter().map(|key| member(&Value::from_json(field(key), None)?, meter)).collect()
}

fn positions(
    list: &List<'_>,
    keys: &[String],
    meter: &mut Meter,
) -> Result<BTreeMap<Vec<Option<Member>>, usize>, Error> {
    list.iter().enumerate().map(|(position, item)| Ok((identity(&item?, keys, meter)?, position))).collect()
}

/// `+` on lists. A set takes only new items, and a map list replaces those with the same keys.
pub fn concatenate<'a>(left: &List<'a>, right: &List<'a>, meter: &mut Meter) -> Result<List<'a>, Error> {
    meter.allocate_items(left.len() + right.len())?;
    let mut items = left.iter().collect::<Result<Vec<_>, _>>()?;
    let right = right.iter().collect::<Result<Vec<_>, _>>()?;
    match uniqueness(left) {
        Uniqueness::Position => items.extend(right),
        Uniqueness::Value => {
            let mut members = members(left, meter)?;
            for item in right {
                if member(&item, meter)?.is_none_or(|member| members.insert(member)) {
                    items.push(item);
                }
            }
        }
        Uniqueness::Keys(keys) => {
            let positions = positions(left, keys, meter)?;
            for item in right {
                match positions.get(&identity(&item, keys, meter)?) {
                    Some(position) => items[*position] = item,
                    None => items.push(item),
                }
            }
        }
    }
    Ok(List::Built(Rc::new(items), left.schema()))
}
