// Linked into every program that is tested under Wine 8. It unwinds an exception wrongly, and faults, if the process
// is marked as debugged when it is raised. So the mark is taken off until the search for a handler has begun.
#include <windows.h>
#include <winternl.h>

extern "C" void NTAPI RtlRaiseException(EXCEPTION_RECORD*);
extern "C" void* NTAPI RtlAddVectoredExceptionHandler(ULONG, PVECTORED_EXCEPTION_HANDLER);

static BYTE& mark() { return NtCurrentTeb()->ProcessEnvironmentBlock->BeingDebugged; }
static const BYTE first_mark = mark();

static LONG WINAPI restore_mark(EXCEPTION_POINTERS*) {
  mark() = first_mark;
  return EXCEPTION_CONTINUE_SEARCH;
}

static void WINAPI raise_unmarked(DWORD code, DWORD flags, DWORD count, const ULONG_PTR* details) {
  static const bool is_installed = RtlAddVectoredExceptionHandler(1, restore_mark);
  EXCEPTION_RECORD record{code, flags, nullptr, (void*)raise_unmarked, count};
  memcpy(record.ExceptionInformation, details, count * sizeof *details);
  mark() = 0;
  RtlRaiseException(&record);
}

extern "C" {
auto __imp_RaiseException = raise_unmarked;
}
