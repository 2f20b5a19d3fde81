//! CEL's operators, and `size`.

use std::cmp::Ordering;

use super::{Context, Form, Price, time};
use crate::cel::compare::{concatenate, contains, equal, order, same};
use crate::cel::error::{Error, MISMATCH, OVERFLOW, failed};
use crate::cel::value::Outcome;
use crate::cel::value::Value::{self, *};

const BY_ZERO: Error = failed("division by zero");

const SCALAR_ORDER: [&str; 12] = [
    "(bool,bool) bool",
    "(int,int) bool",
    "(int,uint) bool",
    "(int,double) bool",
    "(uint,int) bool",
    "(uint,uint) bool",
    "(uint,double) bool",
    "(double,int) bool",
    "(double,uint) bool",
    "(double,double) bool",
    "(timestamp,timestamp) bool",
    "(duration,duration) bool",
];
const TEXT_ORDER: [&str; 2] = ["(string,string) bool", "(bytes,bytes) bool"];
const ARITHMETIC: [&str; 3] = ["(int,int) int", "(uint,uint) uint", "(double,double) double"];

macro_rules! ordering {
    ($name:literal, text, $holds:expr) => {
        form!($name, Price::Order, TEXT_ORDER, |cx| [a @ (String(_) | Bytes(_)), b] => Bool($holds(order_text(cx, a, b)?)))
    };
    ($name:literal, scalar, $holds:expr) => {
        form!($name, Price::Unit, SCALAR_ORDER, [a, b] if !matches!(a, String(_) | Bytes(_)) => Bool($holds(order(a, b)?)))
    };
}

pub const FORMS: &[Form] = &[
    form!("!_", Price::Unit, ["(bool) bool"], [Bool(value)] => Bool(!value)),
    form!("_==_", Price::Equality, ["(A,A) bool"], |cx| [a, b] => Bool(equal(a, b, cx.meter)?)),
    form!("_!=_", Price::Equality, ["(A,A) bool"], |cx| [a, b] => Bool(!same(a, b, cx.meter)?)),
    ordering!("_<_", scalar, Ordering::is_lt),
    ordering!("_<_", text, Ordering::is_lt),
    ordering!("_<=_", scalar, Ordering::is_le),
    ordering!("_<=_", text, Ordering::is_le),
    ordering!("_>_", scalar, Ordering::is_gt),
    ordering!("_>_", text, Ordering::is_gt),
    ordering!("_>=_", scalar, Ordering::is_ge),
    ordering!("_>=_", text, Ordering::is_ge),
    form!("@in", Price::InList, ["(A,list(A)) bool"], |cx| [item, List(list)] => Bool(contains(list, item, cx.meter)?)),
    form!("@in", Price::Unit, ["(A,map(A,B)) bool"], |cx| [key, Map(map)] => {
        cx.meter.scan(bytes(key).len())?;
        Bool(map.get(key).transpose()?.is_some())
    }),
    form!("_+_", Price::Unit, [
        "(int,int) int", "(uint,uint) uint", "(double,double) double",
        "(duration,duration) duration", "(duration,timestamp) timestamp", "(timestamp,duration) timestamp",
    ], [a, b] => add(a, b)?),
    form!("_+_", Price::JoinText, ["(string,string) string", "(bytes,bytes) bytes"], |cx|
        [String(a), String(b)] => cx.meter.allocate(a.len() + b.len()).map(|()| [&**a, b].concat().into())?,
        [Bytes(a), Bytes(b)] => cx.meter.allocate(a.len() + b.len()).map(|()| Bytes([&**a, b].concat().into()))?,
    ),
    form!("_+_", Price::JoinLists, ["(list(A),list(A)) list(A)"], |cx|
        [List(a), List(b)] => List(concatenate(a, b, cx.meter)?),
    ),
    form!("_-_", Price::Unit, [
        "(int,int) int", "(uint,uint) uint", "(double,double) double",
        "(duration,duration) duration", "(timestamp,duration) timestamp", "(timestamp,timestamp) duration",
    ],
        [Int(a), Int(b)] => Int(a.checked_sub(*b).ok_or(OVERFLOW)?),
        [Uint(a), Uint(b)] => Uint(a.checked_sub(*b).ok_or(OVERFLOW)?),
        [Double(a), Double(b)] => Double(a - b),
        [Duration(a), Duration(b)] => Duration(a.checked_sub(*b).ok_or(OVERFLOW)?),
        [Timestamp(at), Duration(by)] => time::shifted(at, by.checked_neg().ok_or(OVERFLOW)?)?,
        [Timestamp(a), Timestamp(b)] => Duration((*a - b).num_nanoseconds().ok_or(OVERFLOW)?),
    ),
    form!("_*_", Price::Unit, ARITHMETIC,
        [Int(a), Int(b)] => Int(a.checked_mul(*b).ok_or(OVERFLOW)?),
        [Uint(a), Uint(b)] => Uint(a.checked_mul(*b).ok_or(OVERFLOW)?),
        [Double(a), Double(b)] => Double(a * b),
    ),
    form!("_/_", Price::Unit, ARITHMETIC,
        [Int(a), Int(b)] => Int(a.checked_div(*b).ok_or(if *b == 0 { BY_ZERO } else { OVERFLOW })?),
        [Uint(a), Uint(b)] => Uint(a.checked_div(*b).ok_or(BY_ZERO)?),
        [Double(a), Double(b)] => Double(a / b),
    ),
    form!("_%_", Price::Unit, ["(int,int) int", "(uint,uint) uint"],
        [Int(a), Int(b)] => Int(a.checked_rem(*b).ok_or(if *b == 0 { BY_ZERO } else { OVERFLOW })?),
        [Uint(a), Uint(b)] => Uint(a.checked_rem(*b).ok_or(BY_ZERO)?),
    ),
    form!("-_", Price::Unit, ["(int) int", "(double) double"],
        [Int(value)] => Int(value.checked_neg().ok_or(OVERFLOW)?),
        [Double(value)] => Double(-value),
        [Duration(value)] => Duration(value.checked_neg().ok_or(OVERFLOW)?),
        [Bool(value)] => Bool(!value),
    ),
    form!("size", Price::Unit, [
        "(string) int", "(bytes) int", "(list(A)) int", "(map(A,B)) int",
        "string.() int", "bytes.() int", "list(A).() int", "map(A,B).() int",
    ], |cx| [value] => {
        cx.meter.scan(bytes(value).len() / 4)?;
        Int(value.size().ok_or(MISMATCH)? as i64)
    }),
];

/// `+` on numbers and times.
pub fn add<'v>(left: &Value<'v>, right: &Value<'v>) -> Outcome<'v> {
    Ok(match (left, right) {
        (Int(a), Int(b)) => Int(a.checked_add(*b).ok_or(OVERFLOW)?),
        (Uint(a), Uint(b)) => Uint(a.checked_add(*b).ok_or(OVERFLOW)?),
        (Double(a), Double(b)) => Double(a + b),
        (Duration(a), Duration(b)) => Duration(a.checked_add(*b).ok_or(OVERFLOW)?),
        (Timestamp(at), Duration(by)) | (Duration(by), Timestamp(at)) => time::shifted(at, *by)?,
        _ => return Err(MISMATCH),
    })
}

/// The content of a string or of bytes, and nothing for other values.
pub fn bytes<'b>(value: &'b Value<'_>) -> &'b [u8] {
    match value {
        String(text) => text.as_bytes(),
        Bytes(bytes) => bytes,
        _ => &[],
    }
}

fn order_text(context: &mut Context<'_>, left: &Value<'_>, right: &Value<'_>) -> Result<Ordering, Error> {
    context.meter.scan(bytes(left).len().min(bytes(right).len()))?;
    order(left, right)
}
