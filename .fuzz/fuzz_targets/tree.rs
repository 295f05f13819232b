#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| agent_mail::fuzzing::tree::check(data));
