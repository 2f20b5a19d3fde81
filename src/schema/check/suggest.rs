//! What the author of an unknown field or value probably meant.

use super::resource;
use crate::schema::Node;
use crate::syntax::{FieldPath, Step};

/// A Pod's field written on its Deployment's `spec`, or a container's on a CronJob's Pod, is at most this far off.
const LEVELS_DOWN: usize = 3;

/// The candidate that is fewest slips from `written`, and how many, if that is few for its length. Case is free.
pub fn nearest<'a>(written: &str, candidates: impl Iterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let allowed = (written.len() / 3).clamp(1, 3);
    let written = written.to_ascii_lowercase();
    candidates
        .filter(|candidate| candidate.len().abs_diff(written.len()) <= allowed && candidate.len() <= 64)
        .map(|candidate| (strsim::osa_distance(&written, &candidate.to_ascii_lowercase()), candidate))
        .filter(|(slips, _)| *slips <= allowed && *slips < written.len())
        .min()
}

/// Advice for the unknown field at `path`, which `parent` lacks.
pub fn field(root: &Node, parent: &Node, path: &FieldPath) -> Option<String> {
    let (last, above) = path.0.split_last()?;
    let name = last.name();
    let misspelt = nearest(&name, parent.properties.keys().map(String::as_str));
    let misplaced = || {
        let home = home_below(parent, above, &name).or_else(|| home_above(root, above, &name))?;
        let place = if home.0.is_empty() { "at the top level".into() } else { format!("under {home}") };
        Some(format!("{name} belongs {place}; check its indentation"))
    };
    let respelt = misspelt.map(|(_, meant)| format!("did you mean {meant:?}?"));
    if misspelt.is_some_and(|(slips, _)| slips <= 1) { respelt } else { misplaced().or(respelt) }
}

/// The nearest enclosing mapping that has such a field.
fn home_above(root: &Node, path: &[Step], name: &str) -> Option<FieldPath> {
    let mut home = None;
    let mut node = Some(root);
    for (depth, step) in path.iter().enumerate() {
        let Some(here) = node else { break };
        if here.properties.contains_key(name) {
            home = Some(FieldPath(path[..depth].to_vec()));
        }
        node = match step {
            Step::Index(_) => here.items.as_deref(),
            _ => here.child(&step.name()),
        };
    }
    home
}

/// The nearest mapping further in that has such a field.
fn home_below(parent: &Node, path: &[Step], name: &str) -> Option<FieldPath> {
    let is_metadata = path.is_empty() && resource::OBJECT_META.properties.contains_key(name);
    let route = if is_metadata {
        vec![("metadata", false)]
    } else {
        (1..=LEVELS_DOWN).find_map(|levels| route(parent, name, levels))?
    };
    let steps = route.into_iter().flat_map(|(field, is_list)| {
        [Step::Field(field.into())].into_iter().chain(is_list.then(|| Step::Key("*".into())))
    });
    Some(FieldPath(path.iter().cloned().chain(steps).collect()))
}

/// The fields, each perhaps a list, that lead in exactly `levels` steps to a mapping with a field `name`. Of several
/// routes the first in alphabetical order wins, which prefers `containers` to `initContainers`.
fn route<'a>(node: &'a Node, name: &str, levels: usize) -> Option<Vec<(&'a str, bool)>> {
    if levels == 0 {
        return node.properties.contains_key(name).then(Vec::new);
    }
    let routes = node.properties.iter().filter(|(field, _)| *field != "status").filter_map(|(field, child)| {
        let mut rest = route(child.items.as_ref().unwrap_or(child), name, levels - 1)?;
        rest.insert(0, (field.as_str(), child.items.is_some()));
        Some(rest)
    });
    routes.min()
}
