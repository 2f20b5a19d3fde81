//! The enums of built-in kinds. The server publishes them but enforces only what its own code checks.

use serde_json::Value;

use super::wording::{self, Quoting};
use crate::finding::Finding;
use crate::schema::{Kind, Node};
use crate::syntax::{FieldPath, Trail, Version};

/// The fault in a value that is not among its field's choices, if the server would see one.
pub(super) fn check(_kind: &Kind, node: &Node, value: &Value, at: &Trail<'_>, _version: Version) -> Option<Finding> {
    let text = value.as_str()?;
    if node.choices.is_empty() || node.choices.contains(value) {
        return None;
    }
    let path = FieldPath::from(at);
    let enforced = !text.is_empty() && path.0.iter().all(|step| step.name() != "status");
    enforced.then(|| wording::not_a_choice(node, value, at, Quoting::Short))
}
