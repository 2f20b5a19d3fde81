//! Names the real cause when a file is not a manifest at all: a template, a chart's own files, a kustomization.

use std::path::Path;

use super::tree::Node;
use super::{Position, Refusal, sops, unreadable};
use crate::finding::{Code, Finding};
use crate::syntax::split_api_version;

const NO_BREAK_SPACE: char = '\u{A0}';

const RENDER: &str = "render it first, as with `helm template`, and check the output";

/// Replaces a syntax error by its cause, where the document shows one.
pub(super) fn of_syntax(refusal: Refusal, text: &str, start: Position) -> Refusal {
    let Some(failed_line) = refusal.line.filter(|_| refusal.code == Code::UnreadableFile) else { return refusal };
    let lines = || (start.line..).zip(text.lines());
    if let Some((line, _)) = lines().find(|(_, line)| line.starts_with("<<<<<<< ")) {
        let finding = unreadable(Position { line, column: 1 }, "the file holds an unresolved merge conflict");
        return finding.help("resolve the conflict and remove its markers").into();
    }
    // The parser notices a slip on its own line, or on the next.
    let mut near = lines().take_while(|(line, _)| *line <= failed_line).filter(|(line, _)| line + 1 >= failed_line);
    if let Some((line, (message, help))) = near.find_map(|(line, content)| Some(line).zip(slip(content))) {
        return unreadable(Position { line, column: 1 }, message).help(help).into();
    }
    // Alert rules and dashboards hold `{{` in strings, so braces count only at the margin or with two signs.
    let is_helm = |line: &str| {
        [".Values", ".Release.", ".Chart.", "{{ include ", "{{- include "].iter().any(|word| line.contains(word))
    };
    let placeholder = lines().take_while(|(number, _)| *number <= failed_line).find_map(|(line, content)| {
        let offset = content.find("{{").or_else(|| content.find("{%"))?;
        let before = &content[..offset];
        let is_bare = !before.contains(['"', '\'', '#']);
        let signs = [is_bare, line == failed_line, is_helm(content)].into_iter().filter(|&sign| sign).count();
        (signs > 1 || before.is_empty()).then(|| Position { line, column: 1 }.after(before))
    });
    placeholder.map_or(refusal, |at| unrendered(at).into())
}

/// What pasting from a page, a chat or another language has left in a line, and how to mend it.
fn slip(line: &str) -> Option<(&'static str, &'static str)> {
    let content = line.trim_ascii_start();
    if line.starts_with("```") {
        Some(("this line is a Markdown code fence", "remove it"))
    } else if content.starts_with("//") || content.starts_with("/*") {
        Some(("kubectl does not read `//` or `/*` comments", "remove it; in YAML a comment starts with `#`"))
    } else if content.starts_with(NO_BREAK_SPACE) || content.contains(":\u{A0}") {
        Some(("this line has a no-break space (U+00A0) where YAML needs a plain one", "type its spaces again"))
    } else {
        None
    }
}

fn unrendered(at: Position) -> Finding {
    at.mark(Finding::new(Code::UnrenderedTemplate, "this is a template, and its placeholders are not filled in"))
        .help(RENDER)
}

/// Better advice for a finding, where the way that its key or value is written shows the cause.
pub(super) fn help_for(code: Code, key: &str, value: &str) -> Option<&'static str> {
    let encloses = |open, close| value.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    match code {
        Code::UnknownField if key.contains(NO_BREAK_SPACE) => {
            Some("this key holds a no-break space (U+00A0), as pasted text often does; type its spaces again")
        }
        Code::WrongType | Code::InvalidValue
            if !value.contains('\n') && (encloses("${", "}") || encloses("{{", "}}")) =>
        {
            Some("this looks like a placeholder that was never filled in; check the rendered output instead")
        }
        _ => None,
    }
}

/// Why this node is not an object or a List of them, if it is not.
pub(super) fn of_non_object(node: Node, file: &str) -> Option<Finding> {
    let (api_version, kind) = (node.text_of("apiVersion"), node.text_of("kind"));
    let is_kustomize = split_api_version(api_version).0 == "kustomize.config.k8s.io"
        || (api_version.is_empty() && kind == "Kustomization");
    if !kind.is_empty() && !is_kustomize && !sops::is_ciphertext(kind) {
        return None;
    }
    let has = |name| node.get(name).is_some();
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let (message, help) = if node.is_list() {
        ("the document is a list, not an object", "put the objects under `items` of a `kind: List`, or between `---`")
    } else if !node.is_mapping() {
        ("the document is a single value, not an object", "an object has `apiVersion`, `kind` and `metadata`")
    } else if sops::is_encrypted(node) {
        (
            "SOPS has encrypted this whole file, so it names no kind",
            "pipe in the decrypted file, or encrypt only `data` and `stringData` (`--encrypted-regex`)",
        )
    } else if is_kustomize || stem == "kustomization" {
        ("this is a kustomization, not an object to apply", "check the output of `kustomize build` instead")
    } else if stem == "chart" || (has("name") && has("version") && !has("metadata") && has("apiVersion")) {
        ("this is a Helm chart's Chart.yaml, not an object to apply", RENDER)
    } else if has("kind") {
        ("`kind` is empty, or is not a string", "name the object's kind, such as `kind: Deployment`")
    } else if has("apiVersion") || has("metadata") {
        ("the object has no `kind`", "add it, spelt in lower case and level with `apiVersion` and `metadata`")
    } else {
        (
            "the document has no `apiVersion` or `kind`: it looks like a Helm values file or another tool's settings",
            "leave the file out with `--exclude`",
        )
    };
    Some(node.position().mark(Finding::new(Code::NotAManifest, message).help(help)))
}
