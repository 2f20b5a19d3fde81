//! What a check finds, and the report that holds it. A refusal is data; `Err` means syncgate itself could not work.

mod code;
mod report;

pub use code::Code;
pub use report::{Location, ObjectReport, Report, Stage, Verdict};
use serde::{Deserialize, Serialize};

use crate::syntax::FieldPath;

/// What a finding does to its object's verdict, from least to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The object is still accepted.
    Warning,
    /// A check that matters could not run.
    Unverified,
    /// The object would apply and then do harm.
    Unsafe,
    /// The apply would be refused.
    Error,
}

/// One fault, warning or gap.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Finding {
    /// What it does to the verdict.
    pub severity: Severity,
    /// Its stable kind.
    pub code: Code,
    /// The webhook, policy or quota that refused, or `PodSecurity`, or a stage such as `schema`.
    pub by: String,
    /// The field at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<FieldPath>,
    /// What is wrong. It never holds a Secret's value.
    pub message: String,
    /// How to mend it, such as the field that a misspelling meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The file, for a finding about a file. An object's findings are in the object's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The column in characters, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
}

impl Finding {
    /// A finding with its code's usual severity and stage.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            severity: code.severity(),
            code,
            by: code.stage().into(),
            field: None,
            message: message.into(),
            help: None,
            file: None,
            line: None,
            column: None,
        }
    }

    /// Names the field at fault. The empty path names none.
    pub fn at(self, field: impl Into<FieldPath>) -> Self {
        Self { field: Some(field.into()).filter(|path| !path.0.is_empty()), ..self }
    }

    /// Names who refused.
    pub fn by(self, by: impl Into<String>) -> Self {
        Self { by: by.into(), ..self }
    }

    /// Adds advice.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Overrides the code's usual severity.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Whether this finding means that the apply would be refused.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
