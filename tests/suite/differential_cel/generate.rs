//! Random rules on the fixture's schema. Most are well typed, and a few are not.

use fastrand::Rng;

/// For each type, its leaves and its compound forms, separated by `;`. `$name` is an expression of that type.
/// `@i`, `@s` and `@o` bind an `int`, a `string` and an `item` for the rest of the form.
const GRAMMAR: &[(&str, &str, &str)] = &[
    (
        "bool",
        "true; false; self.flag; has(self.absent); has(self.nested.inner); has(self.nothing); has(self.labels.app)",
        "$bool && $bool; $bool || $bool; !$bool; $bool ? $bool : $bool; $int == $int; $int != $int; $int < $int; \
         $int >= $double; $uint > $int; $double <= $double; $string == $string; $string != $string; $string < $string; \
         $ints == $ints; $strings == $strings; $strings != $strings; $map == $map; $item == $item; $items == $items; \
         $int in $ints; $string in $strings; $string in $map; $item in $items; has($item.port); \
         $string.contains($string); $string.startsWith($string); $string.endsWith($string); \
         $string.matches('^[a-z]+$'); $ints.all(@i, $bool); $ints.exists(@i, $bool); $ints.exists_one(@i, $bool); \
         $strings.all(@s, $bool); $map.exists(@s, $bool); $items.all(@o, $bool); $items.exists_one(@o, $bool); \
         $strings.all(@i, @s, $bool); $items.exists(@i, @o, $bool); $ints.isSorted(); $strings.isSorted(); \
         sets.contains($ints, $ints); sets.intersects($strings, $strings); sets.equivalent($strings, $strings); \
         $maybe.hasValue(); $maybe == $maybe; $duration < $duration; $time >= $time; $time == $time; \
         isIP($string); isURL($string); isQuantity($string); type(self.either) == int; self.either == $string; \
         self.either < $int; format.dns1123Label().validate($string).hasValue(); bytes($string) == self.data",
    ),
    (
        "int",
        "0; 1; 2; -1; 7; 9223372036854775807; self.count; self.nested.inner; self.absent",
        "$int + $int; $int - $int; $int * $int; $int / $int; $int % $int; -$int; $bool ? $int : $int; size($string); \
         $ints.size(); $map.size(); size($items); $ints[$int]; $ints.sum(); $ints.min(); $ints.max(); \
         $ints.indexOf($int); $strings.lastIndexOf($string); $string.indexOf($string); $string.lastIndexOf($string); \
         $string.indexOf($string, $int); $string.lastIndexOf($string, $int); int($string); int($double); int($uint); \
         $item.port; $item.?port.orValue($int); $ints[?$int].orValue($int); $time.getDayOfYear(); \
         $time.getHours('Asia/Tokyo'); $duration.getMinutes(); quantity($string).asInteger()",
    ),
    ("uint", "0u; 3u; 18446744073709551615u", "uint($int); uint($double); $uint + $uint; $uint - $uint"),
    (
        "double",
        "0.0; 1.5; -2.0; 1e21; self.ratio; self.whole",
        "$double + $double; $double * $double; $double / $double; double($int); double($string)",
    ),
    (
        "string",
        "''; 'a'; 'b'; 'app'; 'é'; ','; '12'; ' a,b '; self.text; self.unicode; self.choice; self.x__dash__y",
        "$string + $string; $bool ? $string : $string; $string.lowerAscii(); $string.upperAscii(); $string.trim(); \
         $string.charAt($int); $string.substring($int); $string.substring($int, $int); \
         $string.replace($string, $string); $string.replace($string, $string, $int); $strings.join(); \
         $strings.join($string); $strings[$int]; $map[$string]; $map.app; $item.name; $string.find('[a-z]*'); \
         string($int); string($double); string($bool); string($duration); string($time); $maybe.orValue($string); \
         $maybe.value(); '%s:%d'.format([$string, $int]); '%s'.format([$strings]); strings.quote($string); $strings.max()",
    ),
    (
        "ints",
        "[]; [1, 2]; [2, 1, 2]; self.numbers; self.empty",
        "[$int]; [$int, $int]; $ints + $ints; $ints.map(@i, $int); $ints.filter(@i, $bool); \
         $ints.map(@i, $bool, $int); $items.map(@o, $int); $strings.transformList(@i, @s, $int); $item.codes",
    ),
    (
        "strings",
        "['a']; ['b', 'a']; self.words; self.set",
        "[$string, $string]; [?$maybe.or(self.?text)]; $strings + $strings; $string.split($string); $string.split($string, $int); \
         $string.findAll('[a-z]?'); $strings.map(@s, $string); $strings.filter(@s, $bool); $items.map(@o, $string); \
         $bool ? $strings : $strings; $item.tags",
    ),
    (
        "map",
        "self.labels; {'app': 'web'}; {}",
        "{string($string): $string}; {'a': $string, ?'b': $map[?'a'].or($maybe)}; $map.transformMap(@s, v, $string); \
         $strings.transformMapEntry(@i, @s, {string($string): $string})",
    ),
    ("items", "self.ports", "$items + $items; $items.filter(@o, $bool); [$item]"),
    ("item", "self.ports[0]; self.ports[1]", "$items[$int]; $bool ? $item : $item"),
    (
        "maybe",
        "self.?text; self.?nothing; self.labels.?app; optional.none()",
        "optional.of($string); optional.ofNonZeroValue($string); $map[?$string]; $strings[?$int]; $maybe.or($maybe); \
         $maybe.optMap(@s, $string); $maybe.optFlatMap(@s, $maybe); $strings.first(); $item.?name",
    ),
    (
        "duration",
        "self.timeout; duration('1.5s'); duration('-2000h')",
        "$duration + $duration; $duration - $duration; $time - $time",
    ),
    ("time", "self.start; self.day; timestamp('2031-02-03T04:05:06.7+02:00')", "$time + $duration; $time - $duration"),
];

pub fn rule(random: &mut Rng) -> String {
    let depth = random.usize(2..5);
    expression(random, "bool", depth, &[])
}

fn expression(random: &mut Rng, mut wanted: &'static str, depth: usize, bound: &[char]) -> String {
    match random.usize(..100) {
        0 => wanted = GRAMMAR[random.usize(..GRAMMAR.len())].0,
        1..4 => return format!("dyn({})", expression(random, wanted, depth, bound)),
        _ => {}
    }
    let (_, leaves, forms) = GRAMMAR.iter().find(|(name, ..)| *name == wanted).expect("a type of the grammar");
    let variable = [("int", 'i'), ("string", 's'), ("item", 'o')].into_iter().find(|(name, _)| *name == wanted);
    let choose = |random: &mut Rng, choices: &'static str| {
        random.choice(choices.split(';').collect::<Vec<_>>()).expect("a choice").trim()
    };
    match variable {
        Some((_, name)) if bound.contains(&name) && random.bool() => return name.into(),
        _ if depth == 0 || wanted != "bool" && random.usize(..3) == 0 => return choose(random, leaves).into(),
        _ => {}
    }
    let (mut text, mut bound, mut form) = (String::new(), bound.to_vec(), choose(random, forms));
    while let Some(mark) = form.find(['$', '@']).filter(|mark| !form[*mark..].starts_with("$'")) {
        let rest = &form[mark + 1..];
        let (name, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(rest.len()));
        text += &form[..mark];
        if form[mark..].starts_with('@') {
            bound.extend(name.chars());
            text += name;
        } else {
            text += &format!("({})", expression(random, name, depth - 1, &bound));
        }
        form = after;
    }
    text + form
}
