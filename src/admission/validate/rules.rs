//! The rules and selectors that policies and webhooks share.

use foldhash::HashSet;

use crate::native::cursor::{At, Seen};
use crate::native::metadata::label_selector;
use crate::syntax::{Json, names};

/// `matchPolicy` and the selectors, in a webhook or a `MatchResources`.
pub(super) fn selection(holder: At) {
    holder.get("matchPolicy").filled().one_of(&["Equivalent", "Exact"]);
    holder.get("namespaceSelector").then(label_selector);
    holder.get("objectSelector").then(label_selector);
}

/// `validateMatchResources`
pub(super) fn match_resources(matching: At) {
    selection(matching);
    for list in ["resourceRules", "excludeResourceRules"] {
        matching.get(list).each(|named| {
            rule(named);
            let (names, mut seen) = (named.get("resourceNames"), Seen::new());
            for (name, text) in names.items().zip(names.value.items()) {
                name.is(names::path_segment).unique(text.text(), &mut seen);
            }
        });
    }
}

/// `validateRuleWithOperations`
pub(super) fn rule(rule: At) {
    for field in ["operations", "apiGroups", "apiVersions"] {
        let list = rule.get(field).required();
        list.ensure(
            list.len() < 2 || list.items().all(|item| item.text() != "*"),
            "must hold nothing else beside \"*\"",
        );
    }
    rule.get("operations").each(|operation| {
        operation.filled().one_of(&["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]);
    });
    rule.get("apiVersions").each(|version| {
        version.required();
    });
    rule.get("scope").filled().one_of(&["*", "Cluster", "Namespaced"]);
    resources(rule.get("resources").required());
}

/// No entry may follow a wildcard that covers it (`validateResources`).
fn resources(list: At) {
    let mut earlier = HashSet::default();
    for (entry, pattern) in list.items().zip(list.value.items().iter().map(Json::text)) {
        entry.required();
        if let Some((resource, subresource)) = pattern.split_once('/') {
            for wildcard in [(resource, "*"), ("*", subresource)].into_iter().filter(|parts| earlier.contains(parts)) {
                entry.ensure(false, format_args!("is already covered by \"{}/{}\"", wildcard.0, wildcard.1));
            }
            earlier.insert((resource, subresource));
        }
    }
    list.ensure(list.len() < 2 || !earlier.contains(&("*", "*")), "must hold nothing else beside \"*/*\"");
    // The server looks only at the last resource without a subresource.
    let mut plain = list.value.items().iter().map(Json::text).filter(|text| !text.is_empty() && !text.contains('/'));
    let is_redundant = plain.next_back().is_some_and(|last| last != "*") && plain.any(|text| text == "*");
    list.ensure(!is_redundant, "may hold only subresources beside \"*\"");
}
