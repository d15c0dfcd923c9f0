/* Two functions for begin= and end=, and three that compute for as many nanoseconds as they are told. */
#include "burn.h"

long open_window(long value) {
    return value + 7;
}

long close_window(long value) {
    return value + 8;
}

long before(long nanos) {
    return burn(nanos);
}

long inside(long nanos) {
    return burn(nanos);
}

long after(long nanos) {
    return burn(nanos);
}
