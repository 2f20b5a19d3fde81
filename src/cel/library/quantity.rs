//! Kubernetes' quantity library.

use std::rc::Rc;

use super::{Form, Price};
use crate::cel::error::failed;
use crate::cel::value::Value::{self, Bool, Double, Int, Quantity, String as Str};
use crate::syntax::quantity::Quantity as Exact;

const TEST: [&str; 1] = ["Quantity.(Quantity) bool"];
const ARITHMETIC: [&str; 2] = ["Quantity.(Quantity) Quantity", "Quantity.(int) Quantity"];

pub const FORMS: &[Form] = &[
    form!("quantity", Price::Parse, ["(string) Quantity"],
        [Str(text)] => Quantity(Rc::new(Amount::parse(text).ok_or(failed("a string is not a quantity"))?)),
    ),
    form!("isQuantity", Price::Parse, ["(string) bool"], [Str(text)] => Bool(Exact::parse(text).is_some())),
    // Kubernetes documents `q.sign()`, but declares only `sign(q)`.
    form!("sign", Price::Unit, ["(Quantity) int"], [Quantity(amount)] => Int(amount.value.sign())),
    form!("isGreaterThan", Price::Unit, TEST, [Quantity(a), Quantity(b)] => Bool(a.value > b.value)),
    form!("isLessThan", Price::Unit, TEST, [Quantity(a), Quantity(b)] => Bool(a.value < b.value)),
    form!("compareTo", Price::Unit, ["Quantity.(Quantity) int"], [Quantity(a), Quantity(b)] => Int(a.value.cmp(&b.value) as i64)),
    form!("asApproximateFloat", Price::Unit, ["Quantity.() double"], [Quantity(amount)] => Double(amount.approximation())),
    form!("isInteger", Price::Unit, ["Quantity.() bool"], [Quantity(amount)] => Bool(amount.value.as_i64().is_some())),
    form!("asInteger", Price::Unit, ["Quantity.() int"],
        [Quantity(amount)] => Int(amount.value.as_i64().ok_or(failed("a quantity is not an integer"))?),
    ),
    form!("add", Price::Unit, ARITHMETIC,
        [Quantity(a), Quantity(b)] => a.plus(b.value, b.places),
        [Quantity(a), Int(b)] => a.plus(Exact::from(*b), 0),
    ),
    form!("sub", Price::Unit, ARITHMETIC,
        [Quantity(a), Quantity(b)] => a.plus(-b.value, b.places),
        [Quantity(a), Int(b)] => a.plus(-Exact::from(*b), 0),
    ),
];

/// A quantity, and the decimal places that the server holds it with. Those decide how it rounds to a float.
pub struct Amount {
    pub value: Exact,
    places: i32,
}

impl Amount {
    fn parse(text: &str) -> Option<Self> {
        let value = Exact::parse(text)?;
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let written = number.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        let places = match suffix {
            _ if suffix.ends_with('i') && written > 0 => 9,
            "m" => written + 3,
            "u" => written + 6,
            "n" => 9,
            _ => written.saturating_sub(match "kMGTPE".find(suffix).filter(|_| !suffix.is_empty()) {
                Some(thousands) => 3 + 3 * thousands as i32,
                None => suffix.get(1..).and_then(|exponent| exponent.parse().ok()).unwrap_or(0),
            }),
        };
        Some(Self { value, places: places.clamp(0, 9) })
    }

    fn plus(&self, value: Exact, places: i32) -> Value<'static> {
        Quantity(Rc::new(Self { value: self.value + value, places: self.places.max(places) }))
    }

    /// `AsApproximateFloat64`, by which `700m` is a little more than 0.7.
    fn approximation(&self) -> f64 {
        let unit = 10_i64.pow(self.places as u32);
        (self.value * unit).as_f64() * (1.0 / unit as f64)
    }
}
