package org.example.shaded;

/** A library that is shaded into the application's jar. */
public final class Text {
    private Text() {}

    public static long digits(int count) {
        long first = System.nanoTime();
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += Long.toString(first + i).length();
        }
        return sum;
    }
}
