/* A library that wants a signal for itself. */
#include <signal.h>

static void on_signal(int number) { (void)number; }

long take_signal(long number) { return signal((int)number, on_signal) == SIG_ERR; }
