//! kubeconform's `-schema-location` templates.

use crate::syntax::Version;

/// What kubeconform appends to a location that names no file.
const LAYOUT: &str =
    "/{{.NormalizedKubernetesVersion}}-standalone{{.StrictSuffix}}/{{.ResourceKind}}{{.KindSuffix}}.json";

/// What kubeconform means by `default`.
const DEFAULT: &str = "https://raw.githubusercontent.com/yannh/kubernetes-json-schema/master";

const VARIABLES: &str =
    ".Group, .ResourceKind, .ResourceAPIVersion, .KindSuffix, .NormalizedKubernetesVersion and .StrictSuffix";

/// The longest group that Kubernetes allows. Kinds and versions are shorter.
const LONGEST_NAME: usize = 253;

/// The path or URL that a `--schema-location` gives for a kind.
///
/// The names come from a manifest, so they are refused unless they are plain, and never reach a URL's host.
pub fn locate(template: &str, api_version: &str, kind: &str, version: Version) -> Result<String, String> {
    // As in kubeconform, the core group goes by its version.
    let (group, api) = api_version.split_once('/').unwrap_or((api_version, api_version));
    if ![group, api, kind].into_iter().all(is_plain) {
        return Err(format!("{api_version:?} {kind:?} cannot name a schema file"));
    }
    let short_group = group.split('.').next().unwrap_or(group);
    let kind_suffix =
        if api_version.contains('/') { format!("-{short_group}-{api}") } else { format!("-{short_group}") };

    let template = if template == "default" { DEFAULT } else { template };
    let whole = if template.ends_with("json") { template.into() } else { format!("{template}{LAYOUT}") };
    let mut pieces = whole.split("{{");
    let mut location = pieces.next().unwrap_or_default().to_owned();
    if whole.contains("{{") && whole.contains("://") && !has_whole_host(&location) {
        return Err(format!(
            "the schema location {template:?} has a variable in its host; only its path may have them"
        ));
    }
    for piece in pieces {
        let (action, literal) =
            piece.split_once("}}").ok_or_else(|| format!("the schema location {template:?} has an unclosed {{{{"))?;
        location += &match action.trim() {
            ".Group" => group.into(),
            ".ResourceKind" => kind.to_ascii_lowercase(),
            ".ResourceAPIVersion" => api.into(),
            ".KindSuffix" => kind_suffix.to_ascii_lowercase(),
            ".NormalizedKubernetesVersion" => format!("v{version}.0"),
            ".StrictSuffix" => "-strict".into(),
            other => return Err(format!("the schema location {template:?} uses {other:?}; it may use {VARIABLES}")),
        };
        location += literal;
    }
    Ok(location)
}

/// Whether a name can be neither a separator nor a step upwards, in a path or in a URL.
fn is_plain(name: &str) -> bool {
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    name.len() <= LONGEST_NAME && name.split('.').all(is_label)
}

fn has_whole_host(prefix: &str) -> bool {
    prefix.split_once("://").is_some_and(|(_, rest)| rest.trim_start_matches('/').contains('/'))
}
