package com.example.tool;

import com.example.vendored.Checksum;
import org.example.shaded.Text;

/** An application whose time is all in two libraries. The tests put {@code Text} in the same jar as this class. */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        long sum = 0;
        for (long start = System.nanoTime(); System.nanoTime() - start < 1_000_000_000L; ) {
            sum += verify() + Text.digits(2_000);
        }
        System.out.println(sum);
    }

    static long verify() {
        return Checksum.of(2_000_000);
    }
}
