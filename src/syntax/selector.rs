//! Label selectors.
#![allow(unused)]

use serde_json::Value;

/// Whether a `LabelSelector` matches a map of labels. An empty selector matches everything, and null nothing.
pub fn matches(selector: &Value, labels: &Value) -> bool {
    todo!()
}
