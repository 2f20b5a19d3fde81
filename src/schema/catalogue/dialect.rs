//! Catalogues are converted from CRDs, so their schemas mix JSON Schema with OpenAPI and Go. This makes them plain.

use jsonschema::paths::Location;
use jsonschema::{Draft, Keyword, ValidationError, Validator};
use serde_json::{Map, Value, json};

use crate::syntax::{Json, formats, re2};

/// `pattern` and `format`, as the API server reads them.
const GO_PATTERN: &str = "x-go-pattern";
const GO_FORMAT: &str = "x-go-format";

/// Builds a validator that fetches nothing. A schema that names no known draft is read as the newest.
pub(super) fn compile(mut schema: Value) -> Result<Validator, String> {
    let draft = match Draft::Draft202012.detect(&schema) {
        Draft::Unknown => Draft::Draft202012,
        known => known,
    };
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove("$schema");
    }
    translate(&mut schema, draft);
    let options = jsonschema::options().with_draft(draft).offline().should_validate_formats(false);
    let built = options.with_keyword(GO_PATTERN, go_pattern).with_keyword(GO_FORMAT, go_format).build(&schema);
    built.map_err(|error| format!("it is not a self-contained JSON Schema: {}", error.masked()))
}

fn translate(schema: &mut Value, draft: Draft) {
    let Value::Object(keywords) = schema else { return };
    // A pattern that Go cannot compile came from no CRD, and keeps its meaning in JSON Schema.
    if keywords.get("pattern").and_then(Value::as_str).is_some_and(|pattern| re2::compile(pattern).is_ok()) {
        rename(keywords, "pattern", GO_PATTERN);
    }
    if keywords.get("format").is_some_and(|format| formats::named(format.text()).is_some()) {
        rename(keywords, "format", GO_FORMAT);
    }
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let is_flag = draft != Draft::Draft4 && keywords.get(flag).is_some_and(Value::is_boolean);
        if is_flag && keywords.remove(flag).is_some_and(|exclusive| exclusive.is_true()) {
            rename(keywords, bound, flag);
        }
    }
    if keywords.get("nullable").is_some_and(Json::is_true)
        && let Some(ty) = keywords.get_mut("type").filter(|ty| ty.is_string() && *ty != "null")
    {
        *ty = json!([ty, "null"]);
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "patternProperties" | "definitions" | "$defs", Value::Object(named)) => {
                named.values_mut().for_each(|inner| translate(inner, draft));
            }
            ("allOf" | "anyOf" | "oneOf" | "items" | "prefixItems", Value::Array(listed)) => {
                listed.iter_mut().for_each(|inner| translate(inner, draft));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else", inner) => translate(inner, draft),
            _ => {}
        }
    }
}

fn rename(keywords: &mut Map<String, Value>, from: &str, to: &str) {
    if let Some(value) = keywords.remove(from) {
        keywords.insert(to.into(), value);
    }
}

/// A test of strings. Its error is what the string must be.
struct TextCheck<F> {
    accepts: F,
    expects: String,
}

impl<'i, F: Fn(&str) -> bool + Send + Sync> Keyword<'i> for TextCheck<F> {
    fn validate(&self, instance: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(instance) { Ok(()) } else { Err(ValidationError::custom(&self.expects)) }
    }

    fn is_valid(&self, instance: &'i Value) -> bool {
        instance.as_str().is_none_or(&self.accepts)
    }
}

type Built<'a> = Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>>;

fn go_pattern<'a>(_: &'a Map<String, Value>, pattern: &'a Value, _: Location) -> Built<'a> {
    let regex = re2::compile(pattern.text()).map_err(ValidationError::schema)?;
    let expects = format!("a match for `{}`", pattern.text());
    Ok(Box::new(TextCheck { accepts: move |text: &str| regex.is_match(text), expects }))
}

fn go_format<'a>(_: &'a Map<String, Value>, name: &'a Value, _: Location) -> Built<'a> {
    let format = formats::named(name.text()).ok_or_else(|| ValidationError::schema("unknown format"))?;
    Ok(Box::new(TextCheck { accepts: format.accepts, expects: format.expects.into() }))
}
