package embedders;

import java.util.Arrays;
import java.util.Random;
import org.openjdk.jmh.annotations.Benchmark;

/** A benchmark that computes, allocates and, on several threads, waits for a monitor. */
public class Sorting {
    private static final Object LOCK = new Object();

    @Benchmark
    public int[] sort() {
        synchronized (LOCK) {
            int[] numbers = new Random().ints(10_000).toArray();
            Arrays.sort(numbers);
            return numbers;
        }
    }
}
