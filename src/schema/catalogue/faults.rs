//! A JSON Schema's errors as findings. The library's own messages quote values, so none of them is used.

use jsonschema::error::{TypeKind, ValidationErrorKind as Fault};
use jsonschema::{JsonType, ValidationError};
use serde_json::Value;

use crate::finding::{Code, Finding};
use crate::schema::check::suggest;
use crate::schema::check::wording::{self, Quoting};
use crate::schema::{Node, Type};
use crate::syntax::{FieldPath, Json, Step, Trail};

/// The object that errors are about.
pub(super) struct Subject<'a> {
    pub object: &'a Value,
    pub outline: &'a Node,
    pub quoting: Quoting,
}

impl Subject<'_> {
    pub fn findings(&self, error: &ValidationError<'_>) -> Vec<Finding> {
        let (path, node) = self.place(error);
        let field = |name: &str| path.clone().then(Step::Field(name.into()));
        match error.kind() {
            Fault::Required { property } => {
                vec![wording::missing(property.text(), &Trail::Root).at(field(property.text()))]
            }
            Fault::AdditionalProperties { unexpected } | Fault::UnevaluatedProperties { unexpected } => {
                // Every object has these, whether or not its CRD lists them.
                let is_implicit = |name: &str| path.0.is_empty() && matches!(name, "apiVersion" | "kind" | "metadata");
                let unknown = |name: &String| Finding {
                    help: node.and_then(|parent| suggest::field(self.outline, parent, &field(name))),
                    ..Finding::new(Code::UnknownField, format!("unknown field {name:?}")).at(field(name))
                };
                unexpected.iter().filter(|name| !is_implicit(name)).map(unknown).collect()
            }
            _ => vec![self.about_value(error, node.map_or(self.quoting, |node| self.quoting.of(node))).at(path)],
        }
    }

    fn about_value(&self, error: &ValidationError<'_>, quoting: Quoting) -> Finding {
        let (value, here) = (&**error.instance(), &Trail::Root);
        let must_be = |expected: String| wording::must_be(&expected, value, here, quoting);
        let one_of = |choices: &[Value]| {
            wording::not_a_choice(&Node { choices: choices.to_vec(), ..Node::default() }, value, here, quoting)
        };
        let invalid = |message: String| Finding::new(Code::InvalidValue, message);
        let sized = |relation, limit: &u64, unit| {
            invalid(format!("must have {relation} {limit} {unit}{}", if *limit == 1 { "" } else { "s" }))
        };
        if let Some(types) = expected_types(error) {
            return wrong_type(&types, value, quoting);
        }
        match error.kind() {
            Fault::Enum { options } => one_of(options.items()),
            Fault::Constant { expected_value } => one_of(std::slice::from_ref(expected_value)),
            Fault::Custom { message, .. } => must_be(message.clone()),
            Fault::Pattern { pattern } => must_be(format!("a match for `{pattern}`")),
            Fault::Minimum { limit } => must_be(format!("at least {limit}")),
            Fault::Maximum { limit } => must_be(format!("at most {limit}")),
            Fault::ExclusiveMinimum { limit } => must_be(format!("greater than {limit}")),
            Fault::ExclusiveMaximum { limit } => must_be(format!("less than {limit}")),
            Fault::MultipleOf { multiple_of } => must_be(format!("a multiple of {multiple_of}")),
            Fault::MinLength { limit } => sized("at least", limit, "character"),
            Fault::MaxLength { limit } => sized("at most", limit, "character"),
            Fault::MinItems { limit } => sized("at least", limit, "item"),
            Fault::MaxItems { limit } => sized("at most", limit, "item"),
            Fault::MinProperties { limit } => sized("at least", limit, "field"),
            Fault::MaxProperties { limit } => sized("at most", limit, "field"),
            Fault::UniqueItems => Finding::new(Code::DuplicateValue, "the list has the same item twice"),
            Fault::FalseSchema => Finding::new(Code::UnknownField, "the schema allows nothing here"),
            Fault::AnyOf { context } | Fault::OneOfNotValid { context } => {
                let firsts = context.iter().filter_map(|errors| self.findings(errors.first()?).into_iter().next());
                let reasons: Vec<_> = firsts.map(|finding| finding.message).collect();
                invalid(format!("fits none of the schema's alternatives: {}", reasons.join("; or ")))
            }
            Fault::OneOfMultipleValid { .. } => {
                invalid("fits several of the schema's alternatives, and may fit only one".into())
            }
            Fault::BacktrackLimitExceeded { .. } => {
                Finding::new(Code::EvaluationLimit, "the schema's pattern takes too long")
            }
            other => invalid(format!("breaks the schema's `{}`", other.keyword())),
        }
    }

    /// The path of an error's value, and its node if the outline has one.
    fn place(&self, error: &ValidationError<'_>) -> (FieldPath, Option<&Node>) {
        let (mut path, mut node) = (FieldPath::default(), Some(self.outline));
        for token in error.instance_path().as_str().split('/').skip(1) {
            let name = token.replace("~1", "/").replace("~0", "~");
            let index = name.parse().ok().filter(|_| path.get(self.object).is_some_and(Value::is_array));
            let is_key = node.is_some_and(|node| node.additional.is_some() && !node.properties.contains_key(&name));
            node = node.and_then(|node| if index.is_some() { node.items.as_deref() } else { node.child(&name) });
            path.0.push(index.map_or(if is_key { Step::Key(name) } else { Step::Field(name) }, Step::Index));
        }
        (path, node)
    }
}

/// The types that a value should have had, if its type is all that is wrong with it.
fn expected_types(error: &ValidationError<'_>) -> Option<Vec<JsonType>> {
    match error.kind() {
        Fault::Type { kind: TypeKind::Single(ty) } => Some(vec![*ty]),
        Fault::Type { kind: TypeKind::Multiple(types) } => Some(types.iter().collect()),
        Fault::AnyOf { context } | Fault::OneOfNotValid { context } => {
            let of_branch = |errors: &Vec<ValidationError<'_>>| {
                errors.iter().filter(|inner| inner.instance_path() == error.instance_path()).find_map(expected_types)
            };
            Some(context.iter().map(of_branch).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}

fn wrong_type(expected: &[JsonType], value: &Value, quoting: Quoting) -> Finding {
    let types: Vec<_> = [
        (JsonType::Object, Type::Object),
        (JsonType::Array, Type::Array),
        (JsonType::Integer, Type::Integer),
        (JsonType::Number, Type::Number),
        (JsonType::String, Type::String),
        (JsonType::Boolean, Type::Boolean),
    ]
    .into_iter()
    .filter_map(|(json, ty)| expected.contains(&json).then_some(ty))
    .collect();
    if let [only] = types[..] {
        return wording::wrong_type(only, value, &Trail::Root, quoting);
    }
    let names = types.into_iter().map(wording::type_name).collect::<Vec<_>>().join(" or ");
    let names = if names.is_empty() { "null" } else { &names };
    Finding::new(Code::WrongType, format!("expected {names}, found {}", quoting.describe(value)))
}
