//! The one PriorityClass that may be the default.

use crate::cluster::Error;
use crate::engine::live::PRIORITY_CLASS;
use crate::engine::view::View;
use crate::finding::{Code, Finding};
use crate::syntax::Json;

/// Judges a class that claims to be the default, in place of a dry-run, which knows only the live classes.
pub async fn check_default_class(view: &View, name: &str, out: &mut Vec<Finding>) -> Result<(), Error> {
    let classes = view.list(PRIORITY_CLASS, "").await?;
    out.retain(|known| known.code != Code::ServerRefused || !known.message.contains("already marked as default"));
    let mut defaults = classes.iter().filter(|class| class["globalDefault"].is_true());
    if let Some(other) = defaults.find(|class| class["metadata"]["name"] != name) {
        let message = format!("the PriorityClass {} is the default already", other["metadata"]["name"].text());
        out.push(Finding::new(Code::InvalidValue, message).by("Priority").at("globalDefault"));
    }
    Ok(())
}
