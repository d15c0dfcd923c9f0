package com.example.vendored;

/** A library in a jar of its own, whose package starts like the application's. */
public final class Checksum {
    private Checksum() {}

    public static long of(int rounds) {
        long x = System.nanoTime();
        for (int i = 0; i < rounds; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }
}
