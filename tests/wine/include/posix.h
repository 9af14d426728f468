// The little of POSIX that portable fixtures use and MinGW lacks. It is included before each of them.
#ifdef __cplusplus
extern "C" {
#endif
__declspec(dllimport) void Sleep(unsigned long);
#ifdef __cplusplus
}
#endif

static inline int pause(void) {
  for (;;) Sleep(-1);
}
