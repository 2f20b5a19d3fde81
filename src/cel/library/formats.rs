//! Kubernetes' named formats.

use super::{Form, Price};
use crate::cel::value::Value::{self, String as Str};
use crate::syntax::formats;
use crate::syntax::names::{self, Outcome, mask_trailing_dash};

pub struct Format {
    pub name: &'static str,
    /// The length of the regular expression that the server prices a check by.
    pub pattern_size: u64,
    rule: names::Rule,
}

macro_rules! formats {
    ($($name:literal $pattern_size:literal $rule:expr;)+) => {
        const NAMED: &[Format] = &[$(Format { name: $name, pattern_size: $pattern_size, rule: $rule }),+];

        pub const FORMS: &[Form] = &[
            form!("format.named", Price::Unit, ["(string) optional(Format)"], [Str(name)] => Value::optional(named(name))),
            form!("validate", Price::Validate, ["Format.(string) optional(list(string))"], |cx|
                [Value::Format(format), Str(text)] => {
                    cx.meter.scan(text.len())?;
                    Value::optional((format.rule)(text).err().map(|why| Value::list(vec![why.into()])))
                },
            ),
            $(form!(concat!("format.", $name), Price::Unit, ["() Format"], [] => named($name).unwrap_or(Value::Null))),+
        ];
    };
}

formats! {
    "dns1123Label" 30 names::dns_label;
    "dns1123Subdomain" 60 names::dns_subdomain;
    "dns1035Label" 30 names::dns_1035_label;
    "qualifiedName" 60 names::qualified_name;
    "dns1123LabelPrefix" 30 |text| names::dns_label(&mask_trailing_dash(text));
    "dns1123SubdomainPrefix" 60 |text| names::dns_subdomain(&mask_trailing_dash(text));
    "dns1035LabelPrefix" 30 |text| names::dns_1035_label(&mask_trailing_dash(text));
    "labelValue" 40 names::label_value;
    "uri" 1103 |text| openapi("uri", text, "invalid URI");
    "uuid" 70 |text| openapi("uuid", text, "does not match the UUID format");
    "byte" 84 |text| openapi("byte", text, "invalid base64");
    "date" 71 |text| openapi("date", text, "invalid date");
    "datetime" 71 |text| openapi("datetime", text, "invalid datetime");
}

fn named(name: &str) -> Option<Value<'static>> {
    NAMED.iter().find(|format| format.name == name).map(Value::Format)
}

fn openapi(name: &str, text: &str, complaint: &'static str) -> Outcome {
    formats::named(name).is_some_and(|format| (format.accepts)(text)).then_some(()).ok_or(complaint)
}
