//! Resource quantities such as `100m` and `2Gi`.

use std::cmp::Ordering;
use std::{fmt, iter, ops};

use serde_json::Value;

/// The suffixes for powers of 1000, from 10⁻⁹.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// The suffixes for powers of 1024.
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// Kubernetes rounds every amount up to a multiple of 10⁻⁹.
const NANO: i64 = -9;
/// The significant digits kept: two such numbers add up within an `i128`. The largest amount that Kubernetes
/// documents, 2⁶³ to the nearest 10⁻⁹, has 28.
const PRECISION: u32 = 37;

/// The style of suffix that an amount is written with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// An amount, exact to 37 significant digits. Equality and order are by value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    /// The amount is `digits` × 10^`exponent`, and `digits` ends in no zero.
    digits: i128,
    exponent: i64,
    notation: Notation,
    /// Whether Kubernetes holds it with a fraction or as a big number, as it does `1000m` and `1.5Gi`.
    scaled: bool,
}

impl Quantity {
    /// Reads text as `resource.ParseQuantity` does.
    pub fn parse(text: &str) -> Option<Self> {
        let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (notation, power) = read_suffix(suffix)?;
        let width = (whole.trim_start_matches('0').len().max(1) + fraction.len()) as i64;
        let tens = if notation == Notation::Binary { 0 } else { power } - fraction.len() as i64;
        let fits_int64 = match notation {
            Notation::Binary => fraction.is_empty() && width + 3 * power <= 14,
            _ => width <= 18 && tens >= NANO,
        };
        // Text without digits, such as `Mi` or `.`, is zero unless it takes the server's big-number path.
        if text.is_empty() || (whole.is_empty() && fraction.is_empty() && !fits_int64) {
            return None;
        }

        let (mut digits, mut exponent, mut lost) = (0i128, tens, false);
        for digit in whole.bytes().chain(fraction.bytes()).map(|byte| i128::from(byte - b'0')) {
            if digits < 10i128.pow(PRECISION - 1) {
                digits = digits * 10 + digit;
            } else {
                exponent += 1;
                lost |= digit != 0;
            }
        }
        let mut amount =
            Self { digits: digits + i128::from(lost), exponent, notation, scaled: !fits_int64 || tens < 0 };
        if notation == Notation::Binary {
            amount = amount.times(1 << (10 * power));
        }
        amount = amount.rounded_up(NANO).trimmed();
        if notation == Notation::Binary && amount > Self::from(i64::MAX) {
            amount = Self { digits: i64::MAX.into(), exponent: 0, ..amount };
        }
        Some(if text.starts_with('-') { -amount } else { amount })
    }

    /// Reads a JSON string or number as the server's decoder does.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            // The decoder trims spaces without unescaping, so a tab or a newline stays and is refused.
            Value::String(text) => Self::parse(text.trim_matches(|c: char| c.is_whitespace() && c >= ' ')),
            Value::Number(number) => number.as_i64().map(Self::from).or_else(|| Self::parse(&number.to_string())),
            _ => None,
        }
    }

    /// -1, 0 or 1.
    pub fn sign(self) -> i64 {
        self.digits.signum() as i64
    }

    /// The amount rounded away from zero to a whole number, saturating (`Value`).
    pub fn value(self) -> i64 {
        self.in_units_of(0)
    }

    /// The amount in thousandths, rounded away from zero and saturating (`MilliValue`).
    pub fn milli_value(self) -> i64 {
        self.in_units_of(-3)
    }

    /// Whether the amount has no fraction.
    pub fn is_whole(self) -> bool {
        self.exponent >= 0
    }

    /// The amount as `AsInt64` and CEL's `asInteger` give it: only if it fits and was written without a fraction,
    /// so not for `1000m` or `1.5Gi`.
    pub fn as_i64(self) -> Option<i64> {
        self.shifted(0).filter(|_| !self.scaled)?.try_into().ok()
    }

    /// The nearest float (`AsApproximateFloat64`).
    pub fn as_f64(self) -> f64 {
        let scale = 10f64.powi(self.exponent.abs().min(400) as i32);
        if self.exponent < 0 { self.digits as f64 / scale } else { self.digits as f64 * scale }
    }

    /// The amount rounded away from zero to a multiple of 10^`exponent` (`RoundUp`).
    pub fn rounded_up(self, exponent: i64) -> Self {
        if self.exponent >= exponent {
            return self;
        }
        let digits = match power_of_ten(exponent - self.exponent) {
            Some(unit) => self.digits / unit + (self.digits % unit).signum(),
            None => self.digits.signum(),
        };
        Self { digits, exponent, ..self }.trimmed()
    }

    fn in_units_of(self, exponent: i64) -> i64 {
        let exact = self.rounded_up(exponent).shifted(exponent).and_then(|units| units.try_into().ok());
        exact.unwrap_or(if self.digits < 0 { i64::MIN } else { i64::MAX })
    }

    /// The amount as a count of 10^`exponent`, if that is whole and fits.
    fn shifted(self, exponent: i64) -> Option<i128> {
        if self.digits == 0 { Some(0) } else { self.digits.checked_mul(power_of_ten(self.exponent - exponent)?) }
    }

    /// The position of the first digit: 1 for 7, 0 for 0.7.
    fn magnitude(self) -> i64 {
        self.exponent + self.digits.unsigned_abs().checked_ilog10().map_or(0, |log| i64::from(log) + 1)
    }

    fn trimmed(mut self) -> Self {
        if self.digits == 0 {
            self.exponent = 0;
        }
        while self.digits != 0 && self.digits % 10 == 0 {
            self.digits /= 10;
            self.exponent += 1;
        }
        self
    }

    fn times(mut self, factor: i64) -> Self {
        loop {
            match self.digits.checked_mul(factor.into()) {
                Some(digits) => return Self { digits, ..self }.trimmed(),
                None => self = self.rounded_up(self.exponent + 1),
            }
        }
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The suffix's notation, and its power: of 1024 if binary, else of ten.
fn read_suffix(suffix: &str) -> Option<(Notation, i64)> {
    if let Some(position) = DECIMAL.iter().position(|known| *known == suffix) {
        Some((Notation::Decimal, NANO + 3 * position as i64))
    } else if let Some(position) = BINARY.iter().position(|known| *known == suffix) {
        Some((Notation::Binary, position as i64))
    } else {
        // The server reads 64 bits and keeps 32.
        let power: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some((Notation::Exponent, (power as i32).into()))
    }
}

fn power_of_ten(power: i64) -> Option<i128> {
    10i128.checked_pow(power.try_into().ok()?)
}

impl From<i64> for Quantity {
    fn from(number: i64) -> Self {
        Self { digits: number.into(), ..Self::default() }.trimmed()
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        match (self.shifted(exponent), other.shifted(exponent)) {
            (Some(left), Some(right)) => left.cmp(&right),
            (None, _) => self.digits.cmp(&0),
            (_, None) => 0.cmp(&other.digits),
        }
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        (self.digits, self.exponent) == (other.digits, other.exponent)
    }
}

impl Eq for Quantity {}

impl ops::Neg for Quantity {
    type Output = Self;

    fn neg(self) -> Self {
        Self { digits: -self.digits, ..self }
    }
}

impl ops::Add for Quantity {
    type Output = Self;

    /// The sum keeps the notation of the left side, unless that is zero.
    fn add(self, other: Self) -> Self {
        if self.digits == 0 || other.digits == 0 {
            return if self.digits == 0 { other } else { self };
        }
        let finest = self.magnitude().max(other.magnitude()) - i64::from(PRECISION);
        let exponent = self.exponent.min(other.exponent).max(finest);
        let units = |amount: Self| amount.rounded_up(exponent).shifted(exponent).expect("it has at most 38 digits");
        Self { digits: units(self) + units(other), exponent, scaled: self.scaled || other.scaled, ..self }.trimmed()
    }
}

impl ops::Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl ops::Mul<i64> for Quantity {
    type Output = Self;

    fn mul(self, factor: i64) -> Self {
        self.times(factor)
    }
}

impl ops::AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl iter::Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), ops::Add::add)
    }
}

/// The canonical form, as the server stores it: `0.5` is `500m` and `1.5Gi` is `1536Mi`.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.shifted(0).filter(|bytes| self.notation == Notation::Binary && bytes.unsigned_abs() >= 1024);
        if let Some(bytes) = bytes {
            let power = (bytes.trailing_zeros() as usize / 10).min(BINARY.len() - 1);
            return write!(f, "{}{}", bytes >> (10 * power), BINARY[power]);
        }
        let zeros = self.exponent.rem_euclid(3);
        let exponent = self.exponent - zeros;
        write!(f, "{}{}", self.digits, &"00"[..zeros as usize])?;
        match DECIMAL.get(((exponent - NANO) / 3) as usize) {
            Some(suffix) if self.notation != Notation::Exponent || exponent == 0 => f.write_str(suffix),
            _ => write!(f, "e{exponent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn amount(text: &str) -> Quantity {
        Quantity::parse(text).unwrap_or_else(|| panic!("{text} should parse"))
    }

    #[test]
    fn writes_the_canonical_form() {
        let forms = "0.5=500m 1.5Gi=1536Mi 1024Mi=1Gi 1000=1k 1200=1200 12e6=12e6 1E4=10e3 +1=1 -2Ki=-2Ki 0Gi=0 1.=1 \
                     .5Ki=512 0.1n=1n 1e-20=1e-9 9Ei=9223372036854775807 1E=1E Mi=0 .=0 1.0001Ki=1024102400u 007m=7m";
        for (text, canonical) in forms.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            assert_eq!(amount(text).to_string(), canonical, "{text}");
        }
    }

    #[test]
    fn refuses_what_the_server_refuses() {
        for text in ["", "1K", "1GB", "1 Gi", "1gi", "1.2.3", "1e", "1e1.5", "--1", "1Gi1", "Ei", "0x10", "1,5", "é"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn reads_json_numbers_and_padded_strings() {
        assert_eq!(Quantity::from_json(&json!(0.25)), Some(amount("250m")));
        assert_eq!(Quantity::from_json(&json!(" 1Gi ")), Some(amount("1024Mi")));
        assert_eq!(Quantity::from_json(&json!("1Gi\n")), None);
        assert_eq!(Quantity::from_json(&json!(true)), None);
    }

    #[test]
    fn computes_and_compares_exactly() {
        assert_eq!((amount("1Gi") + amount("512Mi")).to_string(), "1536Mi");
        assert_eq!((amount("1") - amount("1500m")).to_string(), "-500m");
        assert_eq!((amount("100m") * 30).to_string(), "3");
        assert!(amount("1G") < amount("1Gi") && amount("1e99") > amount("1n") && amount("-1e99") < amount("-1n"));
        assert_eq!((amount("1500m").value(), amount("1500u").milli_value(), amount("1e99").value()), (2, 2, i64::MAX));
        assert_eq!(
            [amount("50k").as_i64(), amount("1000m").as_i64(), amount("1e19").as_i64()],
            [Some(50_000), None, None]
        );
        assert_eq!(amount("50.703k").as_f64(), 50_703.0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_amount_survives_printing_and_arithmetic(
            left in "-?[0-9]{1,45}(\\.[0-9]{0,45})?([numkMGTPE]|[KMGTPE]i|e-?[0-9]{1,9})?",
            right in "-?[0-9]{1,9}(\\.[0-9]{0,9})?([numkM]|Ki)?",
            factor: i64,
        ) {
            let (left, right) = (amount(&left), amount(&right));
            prop_assert_eq!(amount(&right.to_string()), right);
            prop_assert_eq!(right * 3 - right, right + right);
            prop_assert_eq!((left - right).sign().cmp(&0), left.cmp(&right));
            prop_assert_eq!((left * factor).sign(), left.sign() * factor.signum());
        }
    }
}
