//! Runtime values. Lists, maps and strings of the object are borrowed, and take their types from the schema as they
//! are read (`UnstructuredToVal`).

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;

use base64::Engine;
use chrono::{DateTime, FixedOffset};
use serde_json::Value as Json;

use super::error::{Error, MISMATCH, failed};
use super::library::{authorizer, formats, quantity, semver, time};
use super::schema::{Schema, Shape, escape, unescape};

pub type Outcome<'a> = Result<Value<'a>, Error>;
pub type Typing<'a> = Option<&'a dyn Schema>;

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Rc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(DateTime<FixedOffset>),
    Type(&'static str),
    Optional(Option<Rc<Value<'a>>>),
    Ip(IpAddr),
    Cidr(ipnet::IpNet),
    Url(Rc<String>),
    Quantity(Rc<quantity::Amount>),
    Semver(Rc<semver::Semver>),
    Format(&'static formats::Format),
    Authorization(Rc<authorizer::Step>),
}

#[derive(Clone)]
pub enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

#[derive(Clone)]
pub enum List<'a> {
    Json(&'a Vec<Json>, Typing<'a>),
    /// The schema is that of a set or map list, which a concatenation keeps.
    Built(Rc<Vec<Value<'a>>>, Typing<'a>),
}

#[derive(Clone)]
pub enum Map<'a> {
    Json(&'a serde_json::Map<String, Json>, Typing<'a>),
    Built(Rc<Entries<'a>>),
}

/// Each entry holds its key as it was written, and its value.
pub type Entries<'a> = BTreeMap<Key, (Value<'a>, Value<'a>)>;

/// A map key. Equal numbers are one key, whatever their types.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Whole(i128),
    Fraction(u64),
    String(Rc<str>),
}

impl<'a> Value<'a> {
    /// A JSON value as its schema types it, or as it stands if it has none.
    pub fn from_json(json: &'a Json, schema: Typing<'a>) -> Outcome<'a> {
        const MISTYPED: Error = failed("a value does not have the type that its schema gives it");
        let shape = schema.map_or(Shape::Untyped, Schema::shape);
        // Where there is a type, validation has refused such a null already.
        if json.is_null() && shape == Shape::Untyped && schema.is_some_and(|schema| !schema.is_nullable()) {
            return Err(failed("a value is null, and its schema is not nullable"));
        }
        let schema = schema.filter(|_| shape != Shape::Untyped);
        Ok(match (json, shape) {
            (Json::Null, _) => Self::Null,
            (Json::String(text), Shape::String | Shape::IntOrString | Shape::Untyped) => text.as_str().into(),
            (Json::Object(fields), Shape::Object | Shape::Map | Shape::Untyped) => Self::Map(Map::Json(fields, schema)),
            (Json::Array(items), Shape::List | Shape::Untyped) => Self::List(List::Json(items, schema)),
            (Json::Bool(value), Shape::Bool | Shape::Untyped) => Self::Bool(*value),
            (Json::Number(number), Shape::Int | Shape::IntOrString) => Self::Int(number.as_i64().ok_or(MISTYPED)?),
            (Json::Number(number), Shape::Double | Shape::Untyped) => match number.as_i64() {
                Some(whole) if shape == Shape::Untyped => Self::Int(whole),
                _ => Self::Double(number.as_f64().ok_or(MISTYPED)?),
            },
            (Json::String(text), Shape::Bytes) => {
                // `strfmt.Base64` reads the URL alphabet, though the format's validation takes the standard one.
                let config = base64::engine::GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
                let bytes = base64::engine::GeneralPurpose::new(&base64::alphabet::URL_SAFE, config).decode(text);
                Self::Bytes(bytes.map_err(|_| failed("a string is not base64 in the URL alphabet"))?.into())
            }
            (Json::String(text), Shape::Duration | Shape::Date | Shape::DateTime) => {
                time::formatted(text, shape).ok_or(MISTYPED)?
            }
            _ => return Err(MISTYPED),
        })
    }

    pub fn list(items: Vec<Self>) -> Self {
        Self::List(List::Built(Rc::new(items), None))
    }

    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    /// The value as the server reads it from a variable: what an optional holds loses its schema (`applyQualifiers`).
    pub fn resolved(self) -> Self {
        let Self::Optional(Some(inner)) = &self else { return self };
        match **inner {
            Self::List(List::Json(items, Some(_))) => Self::optional(Some(Self::List(List::Json(items, None)))),
            Self::Map(Map::Json(fields, Some(_))) => Self::optional(Some(Self::Map(Map::Json(fields, None)))),
            _ => self,
        }
    }

    pub fn as_bool(&self) -> Result<bool, Error> {
        if let Self::Bool(value) = self { Ok(*value) } else { Err(MISMATCH) }
    }

    /// The value as a map key, if it can be one.
    pub fn key(&self) -> Option<Key> {
        Some(match self {
            Self::Bool(value) => Key::Bool(*value),
            Self::Int(number) => Key::Whole((*number).into()),
            Self::Uint(number) => Key::Whole((*number).into()),
            Self::Double(number) if number.fract() == 0.0 && number.abs() < 1e20 => Key::Whole(*number as i128),
            Self::Double(number) => Key::Fraction(number.to_bits()),
            Self::String(Text::Shared(text)) => Key::String(text.clone()),
            Self::String(Text::Borrowed(text)) => Key::String((*text).into()),
            _ => return None,
        })
    }

    /// What `size()` gives, for the values that have one.
    pub fn size(&self) -> Option<usize> {
        match self {
            Self::String(text) => Some(text.chars().count()),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(list) => Some(list.len()),
            Self::Map(map) => Some(map.len()),
            _ => None,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Type(_) => "type",
            Self::Optional(_) => "optional_type",
            Self::Ip(_) => "net.IP",
            Self::Cidr(..) => "net.CIDR",
            Self::Url(_) => "kubernetes.URL",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
            Self::Authorization(_) => "kubernetes.authorization",
        }
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(Text::Borrowed(text))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::String(Text::Shared(text.into()))
    }
}

impl<'a> From<Cow<'a, str>> for Value<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        match text {
            Cow::Borrowed(text) => text.into(),
            Cow::Owned(text) => text.into(),
        }
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl<'a> List<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(items, _) => items.len(),
            Self::Built(items, _) => items.len(),
        }
    }

    pub fn schema(&self) -> Typing<'a> {
        match self {
            Self::Json(_, schema) | Self::Built(_, schema) => *schema,
        }
    }

    /// The item at an index below the length.
    pub fn at(&self, index: usize) -> Outcome<'a> {
        match self {
            Self::Json(items, schema) => Value::from_json(&items[index], schema.and_then(Schema::element)),
            Self::Built(items, _) => Ok(items[index].clone()),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Outcome<'a>> + ExactSizeIterator {
        (0..self.len()).map(|index| self.at(index))
    }
}

impl<'a> Map<'a> {
    pub fn len(&self) -> usize {
        match self {
            Self::Json(fields, _) => fields.len(),
            Self::Built(entries) => entries.len(),
        }
    }

    /// The value of a field as an expression names it. A null property of an object is absent.
    pub fn field(&self, name: &str) -> Option<Outcome<'a>> {
        match self {
            Self::Json(fields, Some(schema)) if schema.shape() == Shape::Object => {
                let name = unescape(name);
                let json = fields.get(&*name).filter(|json| !json.is_null())?;
                Some(Value::from_json(json, Some(schema.property(&name)?)))
            }
            Self::Json(fields, schema) => Some(Value::from_json(fields.get(name)?, schema.and_then(Schema::element))),
            Self::Built(_) => self.get(&name.into()),
        }
    }

    pub fn get(&self, key: &Value<'_>) -> Option<Outcome<'a>> {
        match (self, key) {
            (Self::Built(entries), _) => entries.get(&key.key()?).map(|(_, value)| Ok(value.clone())),
            (Self::Json(..), Value::String(name)) => self.field(name),
            (Self::Json(_, schema), _) => schema.map(|_| Err(MISMATCH)),
        }
    }

    /// The keys, in a fixed order.
    pub fn keys(&self) -> Box<dyn Iterator<Item = Value<'a>> + '_> {
        match *self {
            Self::Json(fields, Some(schema)) if schema.shape() == Shape::Object => {
                let declared = fields.keys().filter(move |name| schema.property(name).is_some());
                Box::new(declared.map(|name| escape(name).into()))
            }
            Self::Json(fields, _) => Box::new(fields.keys().map(|name| name.as_str().into())),
            Self::Built(ref entries) => Box::new(entries.values().map(|(key, _)| key.clone())),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Value<'a>, Outcome<'a>)> {
        self.keys().map(|key| {
            let value = self.get(&key).unwrap_or(Ok(Value::Null));
            (key, value)
        })
    }
}
