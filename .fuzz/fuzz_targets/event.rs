#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| agent_mail::fuzzing::event::check(data));
