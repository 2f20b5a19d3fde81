//! The three-way JSON merge patch of a custom resource (`jsonmergepatch.CreateThreeWayJSONMergePatch`).

use serde_json::Value;

use super::{Fields, drop_nulls};

pub(super) fn three_way(last: Option<&Fields>, wanted: &Fields, live: Option<&Fields>) -> Fields {
    let dropped = last.into_iter().flat_map(Fields::keys).filter(|name| !wanted.contains_key(*name));
    let mut patch: Fields = dropped.map(|name| (name.clone(), Value::Null)).collect();
    for (name, value) in wanted {
        let [last, live] = [last, live].map(|fields| fields.and_then(|fields| fields.get(name)));
        let change = match value {
            // A null is a deletion, so it is sent once: when it enters the manifest.
            Value::Null => (last != Some(value)).then_some(Value::Null),
            Value::Object(fields) => {
                let live = live.and_then(Value::as_object);
                let inner = three_way(last.and_then(Value::as_object), fields, live);
                (!inner.is_empty() || fields.is_empty() && live.is_none()).then(|| inner.into())
            }
            _ => (live != Some(value)).then(|| {
                let mut value = value.clone();
                drop_nulls(&mut value);
                value
            }),
        };
        patch.extend(change.map(|change| (name.clone(), change)));
    }
    patch
}
