//! Resource quantities such as `100m` and `2Gi`.
#![allow(unused)]

/// An exact amount. Equality and order are by value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    /// Reads text as `resource.ParseQuantity` does.
    pub fn parse(text: &str) -> Option<Self> {
        todo!()
    }
    /// Reads a JSON string or number as the server's decoder does.
    pub fn from_json(value: &serde_json::Value) -> Option<Self> {
        todo!()
    }
}
