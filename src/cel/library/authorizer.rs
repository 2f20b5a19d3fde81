//! Kubernetes' authorizer library. The questions go to a callback of the caller's.

use std::rc::Rc;

use super::{Context, Form, Price};
use crate::cel::error::{Error, MISMATCH, failed};
use crate::cel::value::Outcome;
use crate::cel::value::Value::{self, Authorization, Bool, String as Str};
use crate::syntax::names;

/// A question for the authorizer: what a SubjectAccessReview asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Access {
    /// The namespace and name of the ServiceAccount in question, if it is not the request's user.
    pub service_account: Option<(String, String)>,
    /// A non-resource URL. Of the fields below, only the verb then counts.
    pub path: Option<String>,
    /// The API group.
    pub group: String,
    /// The resource.
    pub resource: String,
    /// The subresource, or empty.
    pub subresource: String,
    /// The namespace, or empty.
    pub namespace: String,
    /// The object's name, or empty.
    pub name: String,
    /// A raw field selector, or empty.
    pub field_selector: String,
    /// A raw label selector, or empty.
    pub label_selector: String,
    /// The verb.
    pub verb: String,
}

/// The authorizer's answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// Whether the access is allowed.
    pub allowed: bool,
    /// Why.
    pub reason: String,
    /// What went wrong in deciding.
    pub error: Option<String>,
}

/// Answers a question, or gives `None` if the answer is not known yet.
pub type Callback<'c> = &'c dyn Fn(&Access) -> Option<Decision>;

/// A link in a chain such as `authorizer.group('').resource('pods').check('get')`.
pub enum Step {
    Ask(Box<Access>),
    Answer(Decision),
}

const NARROW: [&str; 1] = ["ResourceCheck.(string) ResourceCheck"];

macro_rules! setter {
    ($name:literal, $price:expr, $signatures:expr, $field:ident) => {
        form!($name, $price, $signatures, |cx|
            [Authorization(step), Str(text)] => ask(cx, Access { $field: text.to_string(), ..question(step)? })?,
        )
    };
}

pub const FORMS: &[Form] = &[
    form!("serviceAccount", Price::Unit, ["Authorizer.(string,string) Authorizer"], |cx|
        [Authorization(_), Str(namespace), Str(name)] => {
            let valid = names::dns_label(namespace).and(names::dns_subdomain(name));
            valid.map_err(|_| failed("serviceAccount() needs a valid namespace and name"))?;
            ask(cx, Access { service_account: Some((namespace.to_string(), name.to_string())), ..Access::default() })?
        },
    ),
    form!("path", Price::Unit, ["Authorizer.(string) PathCheck"], |cx|
        [Authorization(step), Str(path)] => ask(cx, Access { path: Some(not_blank(path)?), ..question(step)? })?,
    ),
    setter!("group", Price::Unit, ["Authorizer.(string) GroupCheck"], group),
    form!("resource", Price::Unit, ["GroupCheck.(string) ResourceCheck"], |cx|
        [Authorization(step), Str(name)] => ask(cx, Access { resource: not_blank(name)?, ..question(step)? })?,
    ),
    setter!("subresource", Price::Unit, NARROW, subresource),
    setter!("namespace", Price::Unit, NARROW, namespace),
    setter!("name", Price::Unit, NARROW, name),
    form!("check", Price::Authorize, ["PathCheck.(string) Decision", "ResourceCheck.(string) Decision"], |cx|
        [Authorization(step), Str(verb)] => {
            let access = Access { verb: verb.to_string(), ..question(step)? };
            Authorization(Rc::new(Step::Answer(cx.authorizer.and_then(|ask| ask(&access)).ok_or(Error::Pending)?)))
        },
    ),
    form!("allowed", Price::Unit, ["Decision.() bool"], [value] => Bool(answer(value)?.allowed)),
    form!("errored", Price::Unit, ["Decision.() bool"], [value] => Bool(answer(value)?.error.is_some())),
    form!("reason", Price::Unit, ["Decision.() string"], [value] => answer(value)?.reason.clone().into()),
    form!("error", Price::Unit, ["Decision.() string"], [value] => answer(value)?.error.clone().unwrap_or_default().into()),
];

pub const SELECTORS: &[Form] = &[
    setter!("fieldSelector", Price::Selector, NARROW, field_selector),
    setter!("labelSelector", Price::Selector, NARROW, label_selector),
];

fn ask(context: &mut Context<'_>, access: Access) -> Outcome<'static> {
    let Access { group, resource, subresource, namespace, name, field_selector, label_selector, path, .. } = &access;
    let texts = [group, resource, subresource, namespace, name, field_selector, label_selector].into_iter().chain(path);
    context.meter.allocate(texts.map(String::len).sum())?;
    Ok(Authorization(Rc::new(Step::Ask(Box::new(access)))))
}

fn question(step: &Step) -> Result<Access, Error> {
    if let Step::Ask(access) = step { Ok(Access::clone(access)) } else { Err(MISMATCH) }
}

fn answer<'d>(value: &'d Value<'_>) -> Result<&'d Decision, Error> {
    match value {
        Authorization(step) if let Step::Answer(decision) = &**step => Ok(decision),
        _ => Err(MISMATCH),
    }
}

fn not_blank(text: &str) -> Result<String, Error> {
    if text.trim().is_empty() { Err(failed("path() and resource() need a name")) } else { Ok(text.into()) }
}
