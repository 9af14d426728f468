#include <libloaderapi.h>

#define RTLD_NOW 0
#define dlopen(path, flags) (void*)LoadLibraryA(path)
#define dlsym(library, name) (void*)GetProcAddress((HMODULE)(library), name)
#define dlclose(library) FreeLibrary((HMODULE)(library))
