//! Keeping a Secret's values from the expressions whose results are shown.

use std::borrow::Cow;

use serde_json::Value;

const MASK: &str = "***";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
/// The annotation in which client-side apply keeps a copy of the whole manifest.
const LAST_APPLIED: &str = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";

/// The object, with a mask for each value if it is a Secret. Nothing computed from this can give a value away.
pub(super) fn redacted(object: &Value) -> Cow<'_, Value> {
    if object["kind"] != "Secret" {
        return Cow::Borrowed(object);
    }
    let mut copy = object.clone();
    for field in VALUE_FIELDS {
        let values = copy.get_mut(field).and_then(Value::as_object_mut).into_iter().flat_map(|map| map.values_mut());
        values.for_each(|value| *value = MASK.into());
    }
    if let Some(manifest) = copy.pointer_mut(LAST_APPLIED) {
        *manifest = MASK.into();
    }
    Cow::Owned(copy)
}
