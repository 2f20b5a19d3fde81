//! Kubernetes' quantity library.

use std::rc::Rc;

use super::{Form, Price};
use crate::cel::error::failed;
use crate::cel::value::Value::{Bool, Double, Int, Quantity, String as Str};
use crate::syntax::quantity::Quantity as Amount;

const TEST: [&str; 1] = ["Quantity.(Quantity) bool"];
const ARITHMETIC: [&str; 2] = ["Quantity.(Quantity) Quantity", "Quantity.(int) Quantity"];

pub const FORMS: &[Form] = &[
    form!("quantity", Price::Parse, ["(string) Quantity"],
        [Str(text)] => Quantity(Rc::new(Amount::parse(text).ok_or(failed("a string is not a quantity"))?)),
    ),
    form!("isQuantity", Price::Parse, ["(string) bool"], [Str(text)] => Bool(Amount::parse(text).is_some())),
    // Kubernetes documents `q.sign()`, but declares only `sign(q)`.
    form!("sign", Price::Unit, ["(Quantity) int"], [Quantity(amount)] => Int(amount.sign())),
    form!("isGreaterThan", Price::Unit, TEST, [Quantity(a), Quantity(b)] => Bool(a > b)),
    form!("isLessThan", Price::Unit, TEST, [Quantity(a), Quantity(b)] => Bool(a < b)),
    form!("compareTo", Price::Unit, ["Quantity.(Quantity) int"], [Quantity(a), Quantity(b)] => Int(a.cmp(b) as i64)),
    form!("asApproximateFloat", Price::Unit, ["Quantity.() double"], [Quantity(amount)] => Double(amount.as_f64())),
    form!("isInteger", Price::Unit, ["Quantity.() bool"], [Quantity(amount)] => Bool(amount.as_i64().is_some())),
    form!("asInteger", Price::Unit, ["Quantity.() int"],
        [Quantity(amount)] => Int(amount.as_i64().ok_or(failed("a quantity is not an integer"))?),
    ),
    form!("add", Price::Unit, ARITHMETIC,
        [Quantity(a), Quantity(b)] => Quantity(Rc::new(**a + **b)),
        [Quantity(a), Int(b)] => Quantity(Rc::new(**a + Amount::from(*b))),
    ),
    form!("sub", Price::Unit, ARITHMETIC,
        [Quantity(a), Quantity(b)] => Quantity(Rc::new(**a - **b)),
        [Quantity(a), Int(b)] => Quantity(Rc::new(**a - Amount::from(*b))),
    ),
];
