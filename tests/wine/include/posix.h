// The little of POSIX that portable fixtures use and MinGW lacks. It is included before each of them.
#ifdef __cplusplus
extern "C" {
#endif
__declspec(dllimport) void Sleep(unsigned long);
#ifdef __cplusplus
}
#endif

// So that it counts as a part of the runtime.
#line 1 "/mingw-w64-crt/posix.h"
static inline int pause(void) {
  for (;;) Sleep(-1);
}
