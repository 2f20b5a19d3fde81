//! Static types, the signatures of functions, and their unification (cel-go's `checker/types.go`).

use std::fmt;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::schema::{Schema, Shape};

/// The most nodes in one type. A type can double at each step of an expression; real ones have a handful.
const MAX_TYPE_SIZE: usize = 500;

/// The most steps of unification for one expression: some hundreds for each node of the longest that is allowed.
const MAX_STEPS: usize = 20_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Type<'s> {
    Dyn,
    Null,
    /// A type variable: an index into a signature's parameters, or into the unifier's bindings.
    Variable(usize),
    /// A type without parameters, such as `int` or `Quantity`.
    Named(&'static str),
    /// `list`, `map` or `optional`.
    Applied(&'static str, Arc<[Type<'s>]>),
    Object(Object<'s>),
    /// An object whose fields Kubernetes declares.
    Record(Arc<[(String, Type<'s>)]>),
}

/// An object of a schema. Two at different paths are different types, even if their schemas are alike.
#[derive(Clone, Copy)]
pub struct Object<'s> {
    pub schema: &'s dyn Schema,
    path: u64,
}

pub const BOOL: Type<'static> = Type::Named("bool");
pub const INT: Type<'static> = Type::Named("int");
pub const STRING: Type<'static> = Type::Named("string");

const COMPARABLE: &[&str] = &["int", "uint", "double", "bool", "duration", "timestamp", "string", "bytes"];
const SUMMABLE: &[&str] = &["int", "uint", "double", "duration"];

impl<'s> Type<'s> {
    pub fn list(item: Self) -> Self {
        Self::Applied("list", [item].into())
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Applied("map", [key, value].into())
    }

    pub fn optional(value: Self) -> Self {
        Self::Applied("optional", [value].into())
    }

    /// The type of a schema's values, if expressions can see them (`SchemaDeclType`).
    pub fn of(schema: &'s dyn Schema) -> Option<Self> {
        Self::at(schema, 0)
    }

    fn at(schema: &'s dyn Schema, path: u64) -> Option<Self> {
        Some(match schema.shape() {
            Shape::Object => Self::Object(Object { schema, path }),
            Shape::Map => Self::map(STRING, Self::at(schema.element()?, path)?),
            Shape::List => Self::list(Self::at(schema.element()?, path)?),
            Shape::String => STRING,
            Shape::Bytes => Self::Named("bytes"),
            Shape::Duration => Self::Named("duration"),
            Shape::Date | Shape::DateTime => Self::Named("timestamp"),
            Shape::Int => INT,
            Shape::Double => Self::Named("double"),
            Shape::Bool => BOOL,
            Shape::IntOrString => Self::Dyn,
            Shape::Untyped => return None,
        })
    }

    /// The parameters, if this is `constructor` applied to some.
    pub fn parameters_of(&self, constructor: &str) -> Option<&[Self]> {
        match self {
            Self::Applied(name, parameters) if *name == constructor => Some(parameters),
            _ => None,
        }
    }

    pub fn is_one_of(&self, names: &[&str]) -> bool {
        matches!(self, Self::Named(name) | Self::Applied(name, _) if names.contains(name))
    }

    /// Whether `null` may stand for it (`isLegacyNullable`).
    fn is_nullable(&self) -> bool {
        !self.is_one_of(&["bool", "int", "uint", "double", "string", "bytes", "type", "list", "map"])
    }

    /// `isEqualOrLessSpecific`.
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dyn | Self::Variable(_), _) => true,
            (Self::Applied(a, these), Self::Applied(b, those)) => {
                a == b && these.iter().zip(those.iter()).all(|(this, that)| this.covers(that))
            }
            _ => self == other,
        }
    }

    pub fn most_general(self, other: Self) -> Self {
        if self.covers(&other) { self } else { other }
    }

    /// The type with each variable renumbered.
    pub fn shifted(&self, by: usize) -> Self {
        match self {
            Self::Variable(index) => Self::Variable(index + by),
            Self::Applied(name, inner) => Self::Applied(name, inner.iter().map(|inner| inner.shifted(by)).collect()),
            other => other.clone(),
        }
    }

    /// Reads a type from the front of a text of our own, such as `map(string,list(A))`.
    pub fn read(text: &mut &'static str, placeholder: &'static str) -> Self {
        let name;
        (name, *text) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
        match name {
            "dyn" => Self::Dyn,
            "A" => Self::Variable(0),
            "B" => Self::Variable(1),
            "C" | "N" => Self::Named(placeholder),
            "list" | "map" | "optional" => Self::Applied(name, Self::read_list(text, placeholder).into()),
            _ => Self::Named(name),
        }
    }

    fn read_list(text: &mut &'static str, placeholder: &'static str) -> Vec<Self> {
        let mut types = Vec::new();
        while let Some(rest) = text.strip_prefix(['(', ',']) {
            *text = rest;
            if !rest.starts_with(')') {
                types.push(Self::read(text, placeholder));
            }
        }
        *text = &text[1..];
        types
    }
}

impl<'s> Object<'s> {
    /// The type of a property, by its name in JSON.
    pub fn property(&self, name: &str) -> Option<Type<'s>> {
        Type::at(self.schema.property(name)?, foldhash::quality::FixedState::default().hash_one((self.path, name)))
    }
}

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Object({})", self.path)
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dyn | Self::Variable(_) => f.write_str("dyn"),
            Self::Null => f.write_str("null"),
            Self::Named(name) => f.write_str(name),
            Self::Applied(name, parameters) => write!(f, "{name}({})", listed(parameters)),
            Self::Object(_) | Self::Record(_) => f.write_str("object"),
        }
    }
}

/// Types with commas between them.
pub fn listed(types: &[Type<'_>]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}

#[derive(Debug)]
pub struct Signature {
    /// Whether the first parameter is written before a dot.
    pub member: bool,
    pub parameters: Vec<Type<'static>>,
    pub result: Type<'static>,
}

impl Signature {
    /// How many type variables a signature may have.
    pub const VARIABLES: usize = 2;

    /// Reads `(int,int) int` or `list(A).(A) int`. `A` and `B` are type variables. `C` stands for each comparable
    /// type in turn, and `N` for each summable one.
    pub fn parse(text: &'static str) -> impl Iterator<Item = Self> {
        let placeholders = match text {
            _ if text.contains("(C)") => COMPARABLE,
            _ if text.contains("(N)") => SUMMABLE,
            _ => &[""],
        };
        placeholders.iter().map(move |placeholder| {
            let (mut text, member) = (text, !text.starts_with('('));
            let mut parameters = Vec::from_iter(member.then(|| Type::read(&mut text, placeholder)));
            text = text.trim_start_matches('.');
            parameters.extend(Type::read_list(&mut text, placeholder));
            Self { member, parameters, result: Type::read(&mut text.trim_start(), placeholder) }
        })
    }
}

/// What the type variables of one expression stand for.
#[derive(Default)]
pub struct Unifier<'s> {
    bindings: Vec<Option<Type<'s>>>,
    /// What the current attempt has overwritten.
    undo: Vec<(usize, Option<Type<'s>>)>,
    steps: usize,
}

impl<'s> Unifier<'s> {
    /// Makes this many new variables, and gives the number of the first.
    pub fn fresh(&mut self, count: usize) -> usize {
        self.bindings.resize(self.bindings.len() + count, None);
        self.bindings.len() - count
    }

    /// Whether a limit was passed, so that no answer since can be trusted.
    pub fn is_exhausted(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Unifies each pair, or leaves all as it was.
    pub fn unify(&mut self, these: &[Type<'s>], those: &[Type<'s>]) -> bool {
        let unified = self.all_assignable(these, those);
        while let Some((variable, previous)) = self.undo.pop() {
            if !unified {
                self.bindings[variable] = previous;
            }
        }
        unified
    }

    fn all_assignable(&mut self, these: &[Type<'s>], those: &[Type<'s>]) -> bool {
        these.len() == those.len() && these.iter().zip(those).all(|(this, that)| self.assignable(this, that))
    }

    /// `internalIsAssignable`.
    fn assignable(&mut self, this: &Type<'s>, that: &Type<'s>) -> bool {
        self.steps += 1;
        match (this, that) {
            _ if self.is_exhausted() => true,
            (_, Type::Variable(variable)) => {
                self.substitute(*variable, this)
                    || self.bindings[*variable].is_none()
                        && matches!(this, Type::Variable(other) if self.substitute(*other, that))
            }
            (Type::Variable(variable), _) => self.substitute(*variable, that),
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::Null, other) | (other, Type::Null) => other.is_nullable(),
            (Type::Applied(a, these), Type::Applied(b, those)) => a == b && self.all_assignable(these, those),
            _ => this == that,
        }
    }

    /// Lets a variable stand for a type as well as for what it already does (`isValidTypeSubstitution`).
    fn substitute(&mut self, variable: usize, by: &Type<'s>) -> bool {
        let previous = self.bindings[variable].clone();
        let wider = match &previous {
            _ if *by == Type::Variable(variable) => return true,
            Some(bound) if bound == by => return true,
            Some(bound) if self.assignable(by, bound) => by.clone().most_general(bound.clone()),
            Some(_) => return false,
            None => by.clone(),
        };
        if self.occurs(variable, &wider) {
            return previous.is_some();
        }
        let previous = self.bindings[variable].replace(wider);
        self.undo.push((variable, previous));
        true
    }

    fn occurs(&mut self, variable: usize, within: &Type<'s>) -> bool {
        let mut pending = vec![within];
        while let Some(inner) = pending.pop() {
            self.steps += 1;
            match inner {
                _ if self.steps > MAX_STEPS => return true,
                Type::Variable(other) if *other == variable => return true,
                Type::Variable(other) => pending.extend(&self.bindings[*other]),
                Type::Applied(_, parameters) => pending.extend(parameters.iter()),
                _ => {}
            }
        }
        false
    }

    /// The type with its variables replaced. Those that stand for nothing become `dyn` if `finally` is set.
    pub fn resolve(&mut self, unresolved: &Type<'s>, finally: bool) -> Type<'s> {
        self.resolve_within(unresolved, finally, self.steps + MAX_TYPE_SIZE)
    }

    fn resolve_within(&mut self, unresolved: &Type<'s>, finally: bool, last_step: usize) -> Type<'s> {
        self.steps += 1;
        if self.steps > last_step.min(MAX_STEPS) {
            self.steps = self.steps.max(MAX_STEPS + 1);
            return Type::Dyn;
        }
        match unresolved {
            Type::Variable(variable) => match self.bindings[*variable].clone() {
                Some(bound) => self.resolve_within(&bound, finally, last_step),
                None if finally => Type::Dyn,
                None => unresolved.clone(),
            },
            Type::Applied(name, inner) => {
                Type::Applied(name, inner.iter().map(|inner| self.resolve_within(inner, finally, last_step)).collect())
            }
            other => other.clone(),
        }
    }
}
