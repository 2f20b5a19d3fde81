//! A rule's `fieldPath`, such as `.spec.ports` or `.labels['app.kubernetes.io/name']`.

use crate::schema::Node;
use crate::syntax::Step;

const MALFORMED: &str = "it must be a path such as `.a.b` or `.a['b.c']`, with no list index";

/// The steps of a path from a node (`ValidFieldPath`), or why the server refuses it.
pub fn resolve(mut path: &str, mut node: &Node) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    while !path.is_empty() {
        let name;
        (name, path) = next_name(path).filter(|_| !path.contains('\n')).ok_or(MALFORMED)?;
        let (step, child): (fn(String) -> Step, _) = match node.properties.is_empty() {
            false => (Step::Field, node.properties.get(&name)),
            true => (Step::Key, node.additional.as_ref()),
        };
        node = child.ok_or_else(|| format!("the schema has no field `{name}` there"))?;
        steps.push(step(name));
    }
    Ok(steps)
}

/// The first name in a path, and the rest of the path.
fn next_name(path: &str) -> Option<(String, &str)> {
    if let Some(rest) = path.strip_prefix('.') {
        let (name, rest) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
        return (!name.is_empty()).then(|| (name.into(), rest));
    }
    let (mut name, mut characters) = (String::new(), path.strip_prefix("['")?.chars());
    loop {
        match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => name.push(b"\x07\x08\x0c\n\r\t\x0b'\\"["abfnrtv'\\".find(characters.next()?)?].into()),
            other => name.push(other),
        }
    }
}
