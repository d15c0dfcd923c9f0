import java.util.Random;

/** Sums up blocks of readings, and computes a checksum of each. One of the two loops is much slower than it needs to be. */
public final class Checksums {
    private static long modulus = 4_294_967_291L;

    public static void main(String[] args) {
        int[] readings = new Random(1).ints(4096, 0, 1_000_000).toArray();
        int[] totals = new int[readings.length];
        long result = 0;
        for (long end = System.nanoTime() + 2_000_000_000L; System.nanoTime() < end;) {
            accumulate(totals, readings);
            result += checksum(totals);
        }
        System.out.println(result == 0 ? "empty" : "done");
    }

    static void accumulate(int[] totals, int[] readings) {
        for (int i = 0; i < readings.length; i++) {
            totals[i] += readings[i];
        }
    }

    static long checksum(int[] values) {
        long sum = 1;
        for (int value : values) {
            sum = mix(sum, value);
        }
        return sum;
    }

    static long mix(long sum, int value) {
        return (sum * 65_599 + value) % modulus;
    }
}
