//! Label selectors.

use serde_json::Value;

use super::Json;

/// Whether a `LabelSelector` matches a map of labels. An empty selector matches everything, and null nothing.
pub fn matches(selector: &Value, labels: &Value) -> bool {
    !selector.is_null()
        && has_labels(&selector["matchLabels"], labels)
        && selector["matchExpressions"].items().iter().all(|requirement| meets(requirement, labels))
}

/// Whether `labels` has every entry of `wanted`, a plain map such as a Service's selector.
pub fn has_labels(wanted: &Value, labels: &Value) -> bool {
    wanted.entries().all(|(key, value)| labels.get(key).is_some_and(|label| label.text() == value.text()))
}

/// Whether a `LabelSelector` states no requirement.
pub fn is_empty(selector: &Value) -> bool {
    selector["matchLabels"].entries().next().is_none() && selector["matchExpressions"].items().is_empty()
}

fn meets(requirement: &Value, labels: &Value) -> bool {
    let label = labels.get(requirement["key"].text());
    let is_listed =
        || label.is_some_and(|label| requirement["values"].items().iter().any(|v| v.text() == label.text()));
    match requirement["operator"].text() {
        "In" => is_listed(),
        "NotIn" => !is_listed(),
        "Exists" => label.is_some(),
        "DoesNotExist" => label.is_none(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn empty_selects_all_and_null_selects_nothing() {
        assert!(matches(&json!({}), &Value::Null));
        assert!(!matches(&Value::Null, &json!({"app": "web"})));
    }

    #[test]
    fn every_requirement_must_hold() {
        let labels = json!({"app": "web", "blank": ""});
        let holds = |key, operator| {
            matches(&json!({"matchExpressions": [{"key": key, "operator": operator, "values": ["web"]}]}), &labels)
        };
        let operators = ["In", "NotIn", "Exists", "DoesNotExist", "in"];
        assert_eq!(operators.map(|operator| holds("app", operator)), [true, false, true, false, false]);
        assert_eq!(operators.map(|operator| holds("tier", operator)), [false, true, false, true, false]);
        assert!(matches(&json!({"matchLabels": {"app": "web", "blank": ""}}), &labels));
        assert!(!matches(&json!({"matchLabels": {"app": "web", "tier": ""}}), &labels));
    }
}
