//! The type checker. It follows cel-go's, since an expression that it refuses must be one that the server refuses.

use std::slice;

use super::ast::{Access, Call, Expr, Fold, FoldKind, Item, Kind, Literal};
use super::library::{self, Overload};
use super::schema::{escape, is_escapable, is_reserved, unescape};
use super::types::{BOOL, INT, STRING, Signature, Type, Unifier, listed};
use super::{Error, Program};
use crate::syntax::Version;

/// What the checker learns of each node, by its id.
pub struct Checked<'s> {
    pub types: Vec<Type<'s>>,
    /// For a call, the overloads that may apply.
    pub overloads: Vec<Vec<&'static Overload>>,
}

/// Checks a program as a new expression on a server of this release.
pub fn check<'s>(program: &Program, globals: &[(&str, Type<'s>)], version: Version) -> Result<Checked<'s>, Error> {
    let checked = Checked { types: vec![Type::Dyn; program.nodes], overloads: vec![Vec::new(); program.nodes] };
    let mut checker = Checker { globals, version, locals: Vec::new(), unifier: Unifier::default(), checked };
    let outcome = checker.check(&program.root);
    let Checker { mut unifier, mut checked, .. } = checker;
    checked.types.iter_mut().for_each(|found| *found = unifier.resolve(found, true));
    if unifier.is_exhausted() {
        return Err(Error::Limit("its types are too complex for syncgate to check".into()));
    }
    outcome?;
    super::literals::check(program, &program.root, &checked.types, false)?;
    Ok(checked)
}

struct Checker<'s, 'g> {
    globals: &'g [(&'g str, Type<'s>)],
    version: Version,
    locals: Vec<Type<'s>>,
    unifier: Unifier<'s>,
    checked: Checked<'s>,
}

type Inferred<'s> = Result<Type<'s>, Error>;

impl<'s> Checker<'s, '_> {
    fn check(&mut self, expr: &Expr) -> Inferred<'s> {
        let found = match &expr.kind {
            Kind::Literal(literal) => match literal {
                Literal::Null => Type::Null,
                Literal::Bool(_) => BOOL,
                Literal::Int(_) => INT,
                Literal::Uint(_) => Type::Named("uint"),
                Literal::Double(_) => Type::Named("double"),
                Literal::String(_) => STRING,
                Literal::Bytes(_) => Type::Named("bytes"),
            },
            Kind::Type(_) => Type::Named("type"),
            Kind::Local(slot) => self.locals[*slot].clone(),
            Kind::Global(name) => self.global(name)?,
            Kind::Select(operand, field, access) => self.select(operand, field, *access)?,
            Kind::Index(pair, access) => self.index(pair, *access)?,
            Kind::Logic(pair, _) => {
                pair.iter().try_for_each(|side| self.condition(side, "each side of `&&` and `||`")).map(|()| BOOL)?
            }
            Kind::Conditional(parts) => {
                let args = parts.iter().map(|part| self.check(part)).collect::<Result<Vec<_>, _>>()?;
                self.operator("?:", &["(bool,A,A) A"], &args)?
            }
            Kind::Call(call) => self.call(call, expr.id)?,
            Kind::List(items, _) => {
                let items = items.iter().map(|item| self.item(item)).collect::<Result<_, _>>()?;
                Type::list(self.join(items))
            }
            Kind::Map(entries) => {
                let entries = entries.iter().map(|(key, item)| Ok((self.check(key)?, self.item(item)?)));
                let (keys, values) = entries.collect::<Result<_, Error>>()?;
                Type::map(self.join(keys), self.join(values))
            }
            Kind::Fold(fold) => self.fold(fold)?,
            Kind::Unknown(name) if self.version > library::KNOWN_UP_TO || name.starts_with("google.protobuf.") => {
                return Err(Error::Limit(format!("syncgate does not know `{name}`").into()));
            }
            Kind::Unknown(name) => return Err(Error::Invalid(format!("Kubernetes has no function or type `{name}`"))),
        };
        self.checked.types[expr.id] = found.clone();
        Ok(found)
    }

    fn require(&self, what: &str, since: Version) -> Result<(), Error> {
        if self.version >= since {
            return Ok(());
        }
        Err(Error::Invalid(format!("a new expression may use {what} from Kubernetes {since}, not {}", self.version)))
    }

    fn global(&self, name: &str) -> Inferred<'s> {
        let found = self.globals.iter().find(|(declared, _)| *declared == name).map(|(_, found)| found.clone());
        found.ok_or_else(|| {
            let names: Vec<_> = self.globals.iter().map(|(name, _)| *name).collect();
            Error::Invalid(format!("`{name}` is not declared here; the variables are {}", names.join(", ")))
        })
    }

    fn condition(&mut self, expr: &Expr, role: &str) -> Result<(), Error> {
        let found = self.check(expr)?;
        if self.unifier.unify(slice::from_ref(&found), &[BOOL]) {
            return Ok(());
        }
        Err(Error::Invalid(format!("{role} must be a bool, not {}", self.unifier.resolve(&found, true))))
    }

    fn select(&mut self, operand: &Expr, field: &str, access: Access) -> Inferred<'s> {
        let outer = self.check(operand)?;
        let outer = self.unifier.resolve(&outer, false);
        let inner = outer.parameters_of("optional").map(|inner| &inner[0]);
        let found = match inner.unwrap_or(&outer) {
            Type::Applied("map", parameters) => parameters[1].clone(),
            Type::Object(object) => {
                if is_reserved(field) {
                    self.require(&format!("`{field}` for `__{field}__`"), library::KEYWORD_FIELDS_SINCE)?;
                }
                let name = unescape(field);
                let is_exact = is_reserved(field) || escape(&name) == field;
                object.property(&name).filter(|_| is_exact).ok_or_else(|| match object.schema.property(&name) {
                    Some(_) if is_exact => Error::Invalid(format!("`{field}` has no type, so CEL cannot see it")),
                    _ => {
                        let names = object.schema.property_names().into_iter().filter(|name| is_escapable(name));
                        no_field(field, names.map(|name| escape(name).into_owned()))
                    }
                })?
            }
            Type::Record(fields) => match fields.iter().rfind(|(name, _)| name == field) {
                Some((_, found)) => found.clone(),
                None => return Err(no_field(field, fields.iter().map(|(name, _)| name.clone()))),
            },
            open @ (Type::Dyn | Type::Variable(_)) => {
                self.unifier.unify(&[Type::Dyn], slice::from_ref(open));
                Type::Dyn
            }
            other => return Err(Error::Invalid(format!("{other} has no fields, so no `{field}`"))),
        };
        Ok(match access {
            Access::Test => BOOL,
            Access::Plain if inner.is_none() => found,
            _ => Type::optional(found),
        })
    }

    fn index(&mut self, [operand, index]: &[Expr; 2], access: Access) -> Inferred<'s> {
        let args = [self.check(operand)?, self.check(index)?];
        let (list, map) = match access {
            Access::Optional => ("(list(A),int) optional(A)", "(map(A,B),A) optional(B)"),
            _ => ("(list(A),int) A", "(map(A,B),A) B"),
        };
        let within_optionals = ["(optional(list(A)),int) optional(A)", "(optional(map(A,B)),A) optional(B)"];
        self.operator("[]", &[list, map, within_optionals[0], within_optionals[1]], &args)
    }

    fn operator(&mut self, name: &str, signatures: &[&'static str], args: &[Type<'s>]) -> Inferred<'s> {
        let mut result = None;
        for signature in signatures.iter().flat_map(|text| Signature::parse(text)) {
            self.consider(&signature, args, &mut result);
        }
        result.ok_or_else(|| Error::Invalid(format!("`{name}` does not take ({})", self.describe(args))))
    }

    /// Tries one overload. If several fit and their results differ, the call's is `dyn` (`resolveOverload`).
    fn consider(&mut self, signature: &Signature, args: &[Type<'s>], result: &mut Option<Type<'s>>) -> bool {
        let base = self.unifier.fresh(Signature::VARIABLES);
        let parameters: Vec<_> = signature.parameters.iter().map(|parameter| parameter.shifted(base)).collect();
        let fits = self.unifier.unify(args, &parameters);
        if fits {
            let found = self.unifier.resolve(&signature.result.shifted(base), false);
            *result = Some(if result.as_ref().is_none_or(|earlier| *earlier == found) { found } else { Type::Dyn });
        }
        fits
    }

    fn call(&mut self, call: &Call, id: usize) -> Inferred<'s> {
        let args = call.args.iter().map(|arg| self.check(arg)).collect::<Result<Vec<_>, _>>()?;
        let (name, overloads) = (call.function.display_name(), call.function.overloads());
        let (mut result, mut newer) = (None, None);
        // Libraries are listed oldest first, so a newer overload is tried only if it is the last hope.
        for overload in overloads.iter().filter(|overload| overload.signature.member == call.member) {
            if overload.since <= self.version {
                if self.consider(&overload.signature, &args, &mut result) {
                    self.checked.overloads[id].push(overload);
                }
            } else if result.is_none() && self.consider(&overload.signature, &args, &mut newer) {
                self.require(&format!("{name}()"), overload.since)?;
            }
        }
        result.ok_or_else(|| {
            let mut message = match args.split_first().filter(|_| call.member) {
                Some((receiver, rest)) => {
                    format!("{} has no `{name}({})`", self.describe(slice::from_ref(receiver)), self.describe(rest))
                }
                None => format!("`{name}` does not take ({})", self.describe(&args)),
            };
            if let [only] = overloads
                && name.starts_with(char::is_alphabetic)
            {
                message += &match only.signature.parameters.split_first().filter(|_| only.signature.member) {
                    Some((receiver, rest)) => format!("; its form is `{receiver}.{name}({})`", listed(rest)),
                    None => format!("; its form is `{name}({})`", listed(&only.signature.parameters)),
                };
            }
            Error::Invalid(message)
        })
    }

    fn describe(&mut self, types: &[Type<'s>]) -> String {
        listed(&types.iter().map(|found| self.unifier.resolve(found, true)).collect::<Vec<_>>())
    }

    fn item(&mut self, item: &Item) -> Inferred<'s> {
        match self.check(&item.value)? {
            Type::Applied("optional", inner) if item.optional => Ok(inner[0].clone()),
            // cel-go lets `dyn` through here, and then panics on it when it compares the items.
            found if item.optional => Err(Error::Invalid(format!("a `?` in a literal needs an optional, not {found}"))),
            found => Ok(found),
        }
    }

    /// The type of a literal's items (`joinTypes`). Whether they agree is judged later, on their final types.
    fn join(&mut self, types: Vec<Type<'s>>) -> Type<'s> {
        let joined = types.into_iter().reduce(|joined, next| {
            let fits = self.unifier.unify(slice::from_ref(&joined), slice::from_ref(&next));
            if fits { joined.most_general(next) } else { Type::Dyn }
        });
        joined.unwrap_or_else(|| Type::Variable(self.unifier.fresh(1)))
    }

    /// The types of a macro's variables.
    fn variables(&mut self, fold: &Fold, range: &Type<'s>) -> Result<Vec<Type<'s>>, Error> {
        if fold.pairs {
            self.require("macros with two variables", library::TWO_VARIABLES_SINCE)?;
        }
        let mut variables = match range {
            _ if matches!(fold.kind, FoldKind::OptMap | FoldKind::OptFlatMap) => {
                vec![self.operator("optMap", &["(optional(A)) A"], slice::from_ref(range))?]
            }
            Type::Applied("list", item) if fold.pairs => vec![INT, item[0].clone()],
            Type::Applied("list" | "map", parameters) => parameters.to_vec(),
            Type::Dyn | Type::Variable(_) => {
                self.unifier.unify(&[Type::Dyn], slice::from_ref(range));
                vec![Type::Dyn; 2]
            }
            other => return Err(Error::Invalid(format!("a macro ranges over a list or a map, not {other}"))),
        };
        variables.truncate(1 + usize::from(fold.pairs));
        Ok(variables)
    }

    fn fold(&mut self, fold: &Fold) -> Inferred<'s> {
        let (range, outer) = (self.check(&fold.range)?, self.locals.len());
        let range = self.unifier.resolve(&range, false);
        let variables = self.variables(fold, &range)?;
        self.locals.extend(variables);
        fold.filter.iter().try_for_each(|filter| self.condition(filter, "a macro's filter"))?;
        let result = if matches!(fold.kind, FoldKind::All | FoldKind::Exists | FoldKind::ExistsOne) {
            self.condition(&fold.body, "a macro's condition").map(|()| BOOL)?
        } else {
            let body = self.check(&fold.body)?;
            match fold.kind {
                FoldKind::TransformMap => Type::map(self.locals[outer].clone(), body),
                FoldKind::TransformMapEntry => self.operator("transformMapEntry", &["(map(A,B)) map(A,B)"], &[body])?,
                FoldKind::OptMap => Type::optional(body),
                FoldKind::OptFlatMap => self.operator("optFlatMap", &["(optional(A)) optional(A)"], &[body])?,
                FoldKind::SortBy => {
                    self.require("sortBy()", library::LIST_EXTENSIONS_SINCE)?;
                    self.operator("sortBy", &["(list(A),list(C)) list(A)"], &[range, Type::list(body)])?
                }
                _ => Type::list(body),
            }
        };
        self.locals.truncate(outer);
        Ok(self.unifier.resolve(&result, false))
    }
}

fn no_field(field: &str, declared: impl Iterator<Item = String>) -> Error {
    let nearest = declared.map(|name| (strsim::damerau_levenshtein(field, &name), name)).min();
    Error::Invalid(match nearest.filter(|(distance, _)| *distance <= 1 + field.len() / 4) {
        Some((_, name)) => format!("no field `{field}` is declared; did you mean `{name}`?"),
        None => format!("no field `{field}` is declared"),
    })
}
