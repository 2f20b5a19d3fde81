//! A container's `env` and `envFrom`.

use crate::native::cursor::At;
use crate::native::{gates, volume};
use crate::syntax::names::{self, Rule};

fn name_rule(at: At) -> Rule {
    if at.has(gates::RELAXED_ENVIRONMENT_VARIABLE_VALIDATION) {
        names::relaxed_env_var_name
    } else {
        names::env_var_name
    }
}

/// `ValidateEnv`.
pub fn variable(variable: At) {
    variable.get("name").required().is(name_rule(variable));
    let from = variable.get("valueFrom");
    if !from.is_set() {
        return;
    }
    from.forbid_if(!variable.get("value").is_empty(), "together with `value`");
    let sources = ["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"];
    from.exactly_one_of(if from.has(gates::ENV_FILES) { &sources } else { &sources[..4] });
    for (name, source) in from.fields() {
        match name {
            "fieldRef" => volume::field_reference(source, false),
            "resourceFieldRef" => volume::resource_reference(source),
            "configMapKeyRef" | "secretKeyRef" => {
                source.get("name").required().is(names::dns_subdomain);
                source.get("key").required().is(names::config_key);
            }
            "fileKeyRef" if source.has(gates::ENV_FILES) => {
                source.get("key").required().is(names::relaxed_env_var_name);
                source.get("volumeName").required().is(names::dns_label);
                source.get("path").required().is(volume::no_backsteps);
            }
            _ => {}
        }
    }
}

/// `ValidateEnvFrom`.
pub fn source(source: At) {
    let kinds = ["configMapRef", "secretRef"];
    source.get("prefix").is(name_rule(source));
    source.exactly_one_of(&kinds);
    for kind in kinds {
        source.get(kind).then(|reference| {
            reference.get("name").required().is(|name| names::dns_subdomain(&names::mask_trailing_dash(name)));
        });
    }
}
