//! [`Options`] in a query string. Each field is a parameter; a list is repeated, or joined by commas.

use serde_json::{Map, Value};
use url::form_urlencoded;

use super::refusal::Refusal;
use crate::plan::Options;
use crate::syntax::Json;

fn fields(options: &Options) -> Map<String, Value> {
    match serde_json::to_value(options) {
        Ok(Value::Object(fields)) => fields,
        _ => unreachable!("options are a struct of plain values"),
    }
}

/// Reads the options, leaving out the parameters that the door reads itself.
pub(super) fn decode(query: Option<&str>, others: &[&str]) -> Result<Options, Refusal> {
    let mut fields = fields(&Options::default());
    for (key, text) in pairs(query).filter(|(key, _)| !others.contains(&&**key)) {
        match fields.get_mut(&*key) {
            Some(Value::Array(items)) => items.extend(text.split(',').filter(|item| !item.is_empty()).map(Value::from)),
            Some(Value::Bool(flag)) => {
                let wrong = |_| Refusal::BadRequest(format!("the parameter {key} is true or false, not {text:?}"));
                *flag = text.is_empty() || text.parse().map_err(wrong)?;
            }
            Some(field) => *field = text.as_ref().into(),
            None => {
                let known = fields.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                return Err(Refusal::BadRequest(format!("there is no parameter {key:?}; there are {known}")));
            }
        }
    }
    serde_json::from_value(fields.into()).map_err(|error| Refusal::BadRequest(format!("in the query: {error}")))
}

/// The value of one parameter.
pub(super) fn parameter(query: Option<&str>, name: &str) -> Option<String> {
    pairs(query).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

fn pairs(query: Option<&str>) -> form_urlencoded::Parse<'_> {
    form_urlencoded::parse(query.unwrap_or_default().as_bytes())
}

/// Writes the options that are set.
pub(super) fn encode(options: &Options) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (key, value) in fields(options) {
        match &value {
            Value::Array(items) => query.extend_pairs(items.iter().map(|item| (&key, item.text()))),
            Value::String(text) => query.append_pair(&key, text),
            Value::Bool(true) => query.append_pair(&key, "true"),
            _ => continue,
        };
    }
    query.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::Code;
    use crate::plan::{ApplyMode, Engine};

    #[test]
    fn options_survive_the_query() {
        let options = Options {
            engine: Some(Engine::Helm),
            apply: Some(ApplyMode::Client),
            field_manager: Some("a&waive=forbidden #é".into()),
            sync_options: vec!["Replace=true".into(), "Force=true".into()],
            fail_on_warnings: true,
            waive: vec![Code::UnknownField],
            ..Options::default()
        };
        assert_eq!(decode(Some(&encode(&options)), &[]).unwrap(), options);
        assert_eq!(encode(&Options::default()), "");
    }

    #[test]
    fn lists_take_commas_and_flags_need_no_value() {
        let options = decode(Some("skip=Job,Pod&skip=Secret&fail-on-warnings&sync=shop"), &["sync"]).unwrap();
        assert_eq!(options.skip, ["Job", "Pod", "Secret"]);
        assert!(options.fail_on_warnings);
    }

    #[test]
    fn a_mistake_is_named() {
        for (query, word) in [("aply=client", "aply"), ("apply=both", "both"), ("fail-on-warnings=yes", "yes")] {
            assert!(decode(Some(query), &[]).unwrap_err().to_string().contains(word), "{query}");
        }
    }
}
