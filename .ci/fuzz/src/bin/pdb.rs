#![no_main]
// The reader of PDBs catches the panics of its parser. One that gets out still counts.
libfuzzer_sys::fuzz_target!(init: std::panic::set_hook(Box::new(|_| ())), |bytes: &[u8]| fuzz::parsers::pdb(bytes));
