//! ConfigMaps, Secrets and Namespaces. No rule here quotes a value.

use serde::de::IgnoredAny;

use super::cursor::At;
use super::metadata;
use crate::finding::Code;
use crate::syntax::{Json, formats, names};

/// The most data that a ConfigMap or Secret holds (`MaxSecretSize`).
const MOST_BYTES: usize = 1 << 20;

/// Checks the keys and total size of data in two maps. A key in `plain` hides the same key in `encoded`.
fn data(plain: At, encoded: At) {
    for (key, entry) in plain.entries().chain(encoded.entries()) {
        entry.judge("key", key, names::config_key);
    }
    let kept = || encoded.entries().filter(|(key, _)| plain.value.get(key).is_none());
    let text: usize = plain.entries().map(|(_, entry)| entry.text().len()).sum();
    // Base64 is longer than what it stands for, so most data need not be counted exactly.
    if text + kept().map(|(_, entry)| entry.text().len()).sum::<usize>() > MOST_BYTES {
        let bytes =
            text + kept().filter_map(|(_, entry)| formats::go_base64(entry.text())).map(|it| it.len()).sum::<usize>();
        let larger = if text > bytes / 2 { plain } else { encoded };
        larger.ensure(bytes <= MOST_BYTES, format_args!("must total at most {MOST_BYTES} bytes, not {bytes}"));
    }
}

fn frozen(object: At) {
    if object.old()["immutable"].is_true() {
        for name in ["immutable", "data", "binaryData"] {
            object.get(name).immutable_if(true, "once `immutable` is true");
        }
    }
}

/// `ValidateConfigMap`.
pub fn config_map(object: At) {
    let (plain, binary) = (object.get("data"), object.get("binaryData"));
    data(plain, binary);
    for (key, _) in binary.entries().filter(|(key, _)| plain.value.get(key).is_some()) {
        plain.key(key).report(Code::DuplicateValue, "this key is in `binaryData` as well");
    }
    frozen(object);
}

/// `ValidateSecret`.
pub fn secret(secret: At) {
    let (plain, encoded) = (secret.get("stringData"), secret.get("data"));
    data(plain, encoded);
    frozen(secret);
    let kind = secret.get("type");
    kind.immutable();
    let has = |key: &str| plain.value.get(key).is_some() || encoded.value.get(key).is_some();
    let entry = |key| if plain.value.get(key).is_some() { plain.key(key) } else { encoded.key(key) };
    let require = |key, holds: bool| {
        if !holds {
            entry(key)
                .report(Code::MissingField, format_args!("a Secret of type {} needs the key {key:?}", kind.text()));
        }
    };
    let require_json = |key| {
        require(key, has(key));
        let text = entry(key).value.as_str();
        let bytes =
            if plain.value.get(key).is_some() { text.map(Vec::from) } else { text.and_then(formats::go_base64) };
        let is_mapping = |bytes: Vec<u8>| {
            serde_json::from_str::<Option<foldhash::HashMap<String, IgnoredAny>>>(&String::from_utf8_lossy(&bytes))
                .is_ok()
        };
        let is_null = has(key) && !entry(key).is_set();
        entry(key).ensure(!is_null && bytes.is_none_or(is_mapping), "must hold a JSON object");
    };
    match kind.text() {
        "kubernetes.io/service-account-token" => {
            let metadata = secret.get("metadata");
            metadata
                .get("annotations")
                .key("kubernetes.io/service-account.name")
                .required_if(true, "on a token's Secret");
        }
        "kubernetes.io/dockercfg" => require_json(".dockercfg"),
        "kubernetes.io/dockerconfigjson" => require_json(".dockerconfigjson"),
        "kubernetes.io/basic-auth" => require("username", has("username") || has("password")),
        "kubernetes.io/ssh-auth" => require("ssh-privatekey", !entry("ssh-privatekey").is_empty()),
        "kubernetes.io/tls" => ["tls.crt", "tls.key"].into_iter().for_each(|key| require(key, has(key))),
        _ => {}
    }
}

/// `ValidateNamespace`. An update keeps the stored finalizers, whatever it says.
pub fn namespace(object: At) {
    object.get("spec").get("finalizers").when(!object.is_update()).each_is(metadata::finalizer);
}
