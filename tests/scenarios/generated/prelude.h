#include <array>
#include <cstdio>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#define OPAQUE __attribute__((noinline))

template <class T, int N> using Array = T[N];
namespace outer { template <class T> struct Box { char before; T item; }; }

#ifdef __SIZEOF_INT128__
#define WIDEST __int128
#else
#define WIDEST long long
#endif

volatile unsigned long long state = SEED;
OPAQUE unsigned long long next() { state = state * 6364136223846793005ull + 1442695040888963407ull; return state ^ state >> 29; }
OPAQUE WIDEST whole() { WIDEST bits = (WIDEST)next() << 32 << 32 | next(); return bits >> next() % (8 * sizeof bits); }
OPAQUE long double real() { return (long long)next() / (long double)(1ull << next() % 64); }
volatile int turn;
OPAQUE void stop() { asm volatile("" ::: "memory"); }

template <class C> OPAQUE void fill(C& container, int length) { container = C(length); }
template <class C> OPAQUE decltype(auto) nth(C& container, int index) { return *std::next(container.begin(), index); }
template <class C> OPAQUE auto& at(C& map, int key) { return map[key]; }
template <class C> OPAQUE void emplace(C& optional) { optional.emplace(); }
template <class C> OPAQUE void allocate(C& pointer) { pointer.reset(new typename C::element_type()); }

// Each truth is a letter for its kind, and then its digits or characters.
OPAQUE std::string truth(unsigned WIDEST n) { return (n < 10 ? "i" : truth(n / 10)) + char('0' + n % 10); }
OPAQUE std::string truth(WIDEST n) { return n < 0 ? "i-" + truth(-(unsigned WIDEST)n).substr(1) : truth((unsigned WIDEST)n); }
OPAQUE std::string real_truth(char kind, long double n) { char digits[64]; snprintf(digits, 64, "%c%.40Lg", kind, n); return digits; }
OPAQUE std::string truth(float n) { return real_truth('f', n); }
OPAQUE std::string truth(double n) { return real_truth('d', n); }
OPAQUE std::string truth(long double n) { return real_truth('l', n); }
template <class T> OPAQUE std::string truth(T n) { return truth((WIDEST)n); }
// One call with no temporaries, which keeps `main` quick to compile.
template <class T> OPAQUE void say(const char* what, const char* name, T value) { printf("%s\t%s\t%s\n", what, name, truth(value).c_str()); }
OPAQUE void say(const char* what, const char* name, const std::string& text) { printf("%s\t%s\ts%s\n", what, name, text.c_str()); }
OPAQUE void set_text(std::string& text) { text = &"the quick brown fox jumps over the lazy dog"[next() % 43]; }

// A name that the compiler refuses, as missing or ambiguous, has no value.
#define MEMBER(m) \
  if constexpr (requires { object.m; }) say("value", (std::string(name) + "." #m).c_str(), object.m); \
  else printf("none\t%s." #m "\t-\n", name);
