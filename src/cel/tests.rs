//! What the comparison with a real server (`tests/suite/differential_cel.rs`) cannot reach: the admission scope, the
//! libraries of newer releases, and our own limits.

use std::cell::RefCell;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::syntax::Version;

fn test_on(text: &str, object: &Value) -> Result<bool, Error> {
    let (program, mut scope) = (compile(text)?, Scope::new(Version(34)));
    scope.bind("object", object);
    scope.test(&program)
}

fn test(text: &str) -> Result<bool, Error> {
    test_on(text, &json!({"n": 1, "secret": "hunter2", "labels": {"a.io/b": "c"}, "nothing": null}))
}

fn check(text: &str, version: u16) -> Result<(), String> {
    Declarations::new(Version(version)).with_authorizer(true).check(text, Expect::Bool).map_err(|e| e.to_string())
}

#[test]
fn reads_an_object_without_a_schema() {
    assert_eq!(test("object.labels['a.io/b'] == 'c' && object.n + 1 == 2 && object.nothing == null"), Ok(true));
    assert_eq!(test("has(object.nothing) && !has(object.nothing.deeper)"), Ok(true));
    assert_eq!(test("object.absent == 1"), Err(Error::Failed("no such key: absent".into())));
    assert_eq!(test("object.n"), Err(Error::Failed("the result is of type int, not bool".into())));
    assert_eq!(test("[object.n].filter(n, false).map(n, double(n)).sum() + 1.0 == 1.0"), Ok(true));
}

#[test]
fn no_error_holds_a_value_of_the_object() {
    for call in ["int", "double", "bool", "duration", "timestamp", "url", "ip", "cidr", "quantity", "semver"] {
        let error = test(&format!("dyn({call}(object.secret)) == 1")).unwrap_err().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }
    for text in ["object.labels[object.secret] == ''", "''.matches(object.secret + '(')", "object.secret + 1 == 1"] {
        assert!(!test(text).unwrap_err().to_string().contains("hunter2"), "{text}");
    }
}

#[test]
fn a_variable_is_evaluated_once_and_only_if_it_is_used() {
    let programs = ["1 / 0", "[1, 2, 3].map(n, n + 1)", "variables.list.sum()", "variables.last", "true"];
    let programs = programs.map(|text| compile(text).unwrap());
    let mut scope = Scope::new(Version(34));
    ["broken", "list", "sum", "early", "last"].iter().zip(&programs).for_each(|(name, it)| scope.define(name, it));
    let test = |text| scope.test(&compile(text).unwrap());
    assert_eq!(test("variables.sum == 9 || variables.broken == 1"), Ok(true));
    let spent = scope.spent();
    assert_eq!((test("variables.sum == 9"), scope.spent() - spent), (Ok(true), 3));
    assert_eq!(test("variables.broken == 1"), Err(Error::Failed("variables.broken: division by zero".into())));
    assert!(matches!(test("variables.early"), Err(Error::Failed(why)) if why.contains("no such variable")));
}

#[test]
fn the_authorizer_is_asked_what_the_expression_says() {
    let asked = RefCell::new(Vec::new());
    let answer = |access: &Access| {
        asked.borrow_mut().push(access.clone());
        (access.verb != "later").then(|| Decision { allowed: access.verb == "get", reason: "why".into(), error: None })
    };
    let pods = Access { resource: "pods".into(), namespace: "shop".into(), ..Access::default() };
    let mut scope = Scope::new(Version(34));
    scope.authorize(&answer, pods.clone());
    let test = |text| scope.test(&compile(text).unwrap());
    assert_eq!(test("authorizer.requestResource.subresource('log').check('get').allowed()"), Ok(true));
    assert_eq!(test("authorizer.serviceAccount('a', 'b').path('/x').check('put').reason() == 'why'"), Ok(true));
    let account = Some(("a".into(), "b".into()));
    assert_eq!(
        asked.take(),
        [
            Access { subresource: "log".into(), verb: "get".into(), ..pods },
            Access { service_account: account, path: Some("/x".into()), verb: "put".into(), ..Access::default() },
        ]
    );
    assert_eq!(test("1 / 0 == 1 || authorizer.path('/').check('later').allowed()"), Err(Error::Pending));
    assert_eq!(test("authorizer.path('/').check('later').allowed() || true"), Ok(true));
    assert_eq!(test("[1, 2, 3].all(n, authorizer.path('/').check('get').allowed())"), Err(Error::Cost));
}

#[test]
fn knows_what_an_expression_mentions() {
    let mentions = |text| compile(text).unwrap().mentions(&["request", "userInfo"]);
    for text in
        ["request.userInfo.username == ''", "request['userInfo'] == 1", "[request].size() > 0", "has(request.userInfo)"]
    {
        assert!(mentions(text), "{text}");
    }
    for text in ["request.dryRun", "object.request.userInfo", "[1].all(request, request.userInfo)", "'request'"] {
        assert!(!mentions(text), "{text}");
    }
    assert!(compile("authorizer.requestResource.check('get').allowed()").unwrap().mentions(&["authorizer"]));
}

#[test]
fn checks_a_policys_expressions() {
    assert_eq!(check("request.userInfo.groups.exists(g, g == namespaceObject.metadata.labels.team)", 34), Ok(()));
    assert_eq!(check("object.spec.ok", 34).unwrap_err(), "it must give a bool, not dyn; compare it with `== true`");
    assert_eq!(check("request.dryrun", 34).unwrap_err(), "no field `dryrun` is declared; did you mean `dryRun`?");
    assert!(check("params.a == 1", 34).unwrap_err().starts_with("`params` is not declared"));
    let mut declared = Declarations::new(Version(34));
    assert_eq!(declared.define("names", "['a']"), Ok(()));
    assert!(declared.define("broken", "variables.later").is_err());
    assert_eq!(declared.check("variables.names[0] == variables.broken", Expect::Bool), Ok(()));
    assert!(declared.check("variables.names[0] == 1", Expect::Bool).is_err());
    assert_eq!(declared.check("null", Expect::StringOrNull), Ok(()));
}

#[test]
fn says_which_release_first_takes_a_function() {
    for (text, since) in [
        ("sets.contains([1], [1])", 30),
        ("string(ip('::1')) == ''", 31),
        ("format.uri().validate('').hasValue()", 32),
        ("[1].all(i, n, i < n)", 33),
        ("isSemver('')", 34),
        ("[1].sortBy(n, n) == [1].reverse()", 35),
    ] {
        assert_eq!(check(text, since), Ok(()));
        assert!(check(text, since - 1).unwrap_err().contains(&format!("from Kubernetes 1.{since},")), "{text}");
    }
}

#[test]
fn has_the_list_extensions() {
    for text in [
        "[3, 1, 2].sort() == [1, 2, 3] && ['bb', 'a', 'c'].sortBy(s, s.size()) == ['a', 'c', 'bb']",
        "[1, 2, 3].slice(1, 3) == [2, 3] && [1, 2].reverse() == [2, 1] && [2, 1, 2].distinct() == [2, 1]",
        "[[[1]], [[2]]].flatten() == [[1], [2]] && [[[1]], [[2]]].flatten(2) == [1, 2] && lists.range(2) == [0, 1]",
    ] {
        assert_eq!((check(text, 35), test(text)), (Ok(()), Ok(true)), "{text}");
    }
    for text in ["[1].slice(1, 2) == []", "[dyn(1), dyn('a')].sort() == []", "[[1]].flatten(-1) == []"] {
        assert!(matches!(test(text), Err(Error::Failed(_))), "{text}");
    }
}

#[test]
fn an_unknown_function_is_our_gap_in_a_stored_expression_and_a_fault_in_a_new_one() {
    assert!(test("object.n.nosuch()").unwrap_err().is_ours());
    assert_eq!(check("object.n.nosuch()", 34).unwrap_err(), "Kubernetes has no function or type `nosuch`");
}

#[test]
fn nesting_is_taken_as_far_as_the_server_takes_it_and_no_further() {
    let forms: [fn(usize) -> String; 5] = [
        |n| format!("{}1 > 0", "1 + ".repeat(n)),
        |n| format!("{}1{}.size() > 0", "[".repeat(n), "]".repeat(n)),
        |n| format!("{}true{}", "!(!".repeat(n), ")".repeat(n)),
        |n| format!("{}true", "false ? false : ".repeat(n)),
        |n| format!("' '{} == ''", ".trim()".repeat(n)),
    ];
    for form in forms {
        assert_eq!((check(&form(240), 34), test(&form(240))), (Ok(()), Ok(true)), "{}", form(2));
        for depth in [260, 6_000] {
            assert!(matches!(test(&form(depth)), Err(Error::Invalid(_))), "{} at {depth}", form(2));
        }
    }
    assert_eq!(test(&format!("{}true", "false || ".repeat(5_000))), Ok(true));
}

#[test]
fn time_and_memory_are_bounded() {
    let doubling = |start: &str, step: &str| format!("[{start}]{}", format!(".map(x, {step})").repeat(60));
    for text in [
        doubling("object.secret", "x + x") + ".size() > 0",
        doubling("[1]", "x + x") + ".size() > 0",
        doubling("1", "[x, x]") + ".all(x, '%s'.format([x]) != '')",
        "lists.range(9000000000).size() > 0".into(),
    ] {
        assert!(matches!(test(&text), Err(Error::Limit(_) | Error::Cost)), "{text}");
    }
    let exploding = compile(&(doubling("1", "{x: x}") + ".size() > 0")).unwrap();
    assert!(Declarations::new(Version(34)).estimate(&exploding, Expect::Bool).unwrap_err().is_ours());
    assert_eq!(test_on("object.all(a, object.all(b, true))", &json!(vec![0; 1_000])), Err(Error::Cost));
}

#[test]
fn a_series_of_evaluations_is_bounded_too() {
    // The server prices `+` on `dyn` strings at 1, however long they are.
    let (text, program) = (json!("a".repeat(1 << 20)), compile("(object + object).size() > 0").unwrap());
    let mut scope = Scope::new(Version(34));
    scope.bind("object", &text);
    assert!(matches!((0..100).find_map(|_| scope.test(&program).err()), Some(Error::Limit(_))));
}

#[test]
fn a_long_chain_of_variables_is_refused_without_overflowing_the_stack() {
    let names = Vec::from_iter((0..3_000).map(|n| format!("v{n}")));
    let programs = Vec::from_iter(names.iter().map(|name| compile(&format!("[variables.{name}]")).unwrap()));
    let (first, mut scope) = (compile("0").unwrap(), Scope::new(Version(34)));
    scope.define(&names[0], &first);
    names[1..].iter().zip(&programs).for_each(|(name, program)| scope.define(name, program));
    assert_eq!(scope.test(&compile("variables.v50.size() == 1").unwrap()), Ok(true));
    assert!(scope.test(&compile("variables.v2999.size() == 1").unwrap()).unwrap_err().is_ours());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_malformed_expression_is_invalid_for_checker_and_evaluator_alike(
        text in r#"(object|\.n|\.\?|\.all\(x,|\.existsOne\(|\.size\(\)|has\(|x|1|1u|-|'é'|b'|r"|\\u|[-+*/%<!?:,.(){}\[\]`'"é ]|==|&&|//| in ){1,9}"#
    ) {
        if let Err(Error::Invalid(why)) = test(&text) {
            prop_assert_eq!(check(&text, 34), Err(why));
        } else {
            _ = check(&text, 34);
        }
    }
}
