//! Access reviews, and the answers to them that CEL's `authorizer` needs.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::User;
use crate::cel::{Access, Decision};

/// An access review: may this user do this?
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Question {
    /// The user, if not the one who writes.
    pub user: Option<User>,
    /// Such as `create`.
    pub verb: String,
    /// The API group.
    pub group: String,
    /// The plural resource.
    pub resource: String,
    /// The subresource.
    pub subresource: String,
    /// The namespace.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// A non-resource URL, instead of all the above but the verb.
    pub path: String,
}

/// The answers that CEL's `authorizer` has so far, about one writer. Evaluation notes each question that it lacks an
/// answer to; the engine asks the cluster and evaluates again.
#[derive(Debug, Default)]
pub struct Authorizer(Mutex<Ledger>);

#[derive(Debug, Default)]
struct Ledger {
    answers: HashMap<Question, Option<bool>>,
    open: Vec<Question>,
}

impl Authorizer {
    /// Takes the questions that are open.
    pub fn take_open(&self) -> Vec<Question> {
        std::mem::take(&mut self.ledger().open)
    }

    /// Records an answer. `None` means that it cannot be had, which makes what depends on it unverified.
    pub fn answer(&self, question: Question, allowed: Option<bool>) {
        self.ledger().answers.insert(question, allowed);
    }

    /// The decision, if it is known. A check that is narrowed by a selector is never asked.
    pub(super) fn decide(&self, access: &Access) -> Option<Decision> {
        if !access.field_selector.is_empty() || !access.label_selector.is_empty() {
            return None;
        }
        let Access { service_account, path, group, resource, subresource, namespace, name, verb, .. } = access.clone();
        let user = service_account.map(|(namespace, name)| User::service_account(&namespace, &name));
        let question =
            Question { user, verb, group, resource, subresource, namespace, name, path: path.unwrap_or_default() };
        let Ledger { answers, open } = &mut *self.ledger();
        let allowed = answers.entry(question).or_insert_with_key(|question| {
            open.push(question.clone());
            None
        });
        allowed.map(|allowed| Decision { allowed, reason: String::new(), error: None })
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
