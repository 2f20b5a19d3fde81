#![no_main]

#[allow(dead_code)]
#[path = "../../tests/suite/fuzzing/targets.rs"]
mod targets;

libfuzzer_sys::fuzz_target!(|input: &[u8]| targets::sync(input));
