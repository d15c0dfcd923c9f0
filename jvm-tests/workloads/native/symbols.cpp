// Hot functions with each kind of symbol.
#include "burn.h"

namespace geometry {
template <typename T> struct Mesh {
    long refine(T nanos) { return burn(nanos); }
};
} // namespace geometry

// The names that rustc gives to `shapes::area` and `shapes::volume` under its two mangling schemes.
long rust_legacy(long nanos) __asm__("_ZN6shapes4area17h0123456789abcdefE");
long rust_v0(long nanos) __asm__("_RNvCs15kBYyAo9fc_6shapes6volume");

long rust_legacy(long nanos) { return burn(nanos); }

long rust_v0(long nanos) { return burn(nanos); }

extern "C" {
static long private_work(long nanos) { return burn(nanos); }

long call_private(long nanos) { return private_work(nanos); }

long public_work(long nanos) { return burn(nanos); }

long call_mangled(long nanos) {
    return geometry::Mesh<long>().refine(nanos / 3) + rust_legacy(nanos / 3) + rust_v0(nanos / 3);
}
}
