//! What a minidump of Windows says of its process.

use super::core_file::CoreFile;
use super::image::Image;
use crate::model::{Mapping, Process, SignalInfo, signal_of_exception};
use minidump::{Minidump, MinidumpException, MinidumpMiscInfo, MinidumpModuleList, MinidumpThreadList, Module};
use std::path::PathBuf;

impl Image {
    pub fn is_minidump(&self) -> bool {
        self.bytes().starts_with(b"MDMP")
    }
}

impl CoreFile {
    pub(super) fn read_minidump(&mut self, bytes: &[u8]) -> Option<()> {
        let dump = Minidump::read(bytes).ok()?;
        let modules = dump.get_stream::<MinidumpModuleList>().ok()?;
        for module in modules.iter() {
            let path = PathBuf::from(module.code_file().replace('\\', "/"));
            let start = module.base_address();
            self.mappings.push(Mapping { start, end: start.saturating_add(module.size()), file_offset: 0, path });
        }
        let program = modules.main_module()?;
        self.entry = program.base_address();
        self.link_time = Some(program.raw.time_date_stamp);
        if let Ok(details) = dump.get_stream::<MinidumpMiscInfo>() {
            self.process = details.raw.process_id().map(|pid| Process { pid: *pid, name: String::new() });
        }
        for thread in dump.get_stream::<MinidumpThreadList<'_>>().ok()?.threads {
            self.thread_pointers.insert(thread.raw.thread_id, thread.raw.teb);
        }
        if let Ok(exception) = dump.get_stream::<MinidumpException<'_>>() {
            let record = exception.raw.exception_record;
            let code = record.exception_code;
            self.signal = Some(signal_of_exception(code).map_or(format!("exception {code:#x}"), str::to_owned));
            self.signal_info = SignalInfo::of_exception(code, record.exception_information[1]);
            self.signalled_thread = Some(exception.thread_id);
        }
        Some(())
    }
}
