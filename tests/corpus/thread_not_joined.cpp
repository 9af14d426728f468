// verdict: terminate
// says: without join()
// also: libc++
#include <thread>
#include <unistd.h>
int main() { std::thread forgotten(pause); }  // here
