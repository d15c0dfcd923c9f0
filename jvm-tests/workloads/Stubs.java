import java.util.function.LongSupplier;

/** Spends its time in code that the JVM generates: an array copy and an interface dispatch. */
public final class Stubs {
    private static final long[] FROM = new long[4096];
    private static final long[] TO = new long[4096];
    private static final LongSupplier[] FOUR_KINDS = {() -> 1, () -> 2, () -> 3, () -> 4};

    public static void main(String[] args) throws Exception {
        // Only compiled code calls the stub.
        for (int i = 0; i < 30_000; i++) {
            copy(i % 64);
        }
        Cpu.repeat(400 * Cpu.MILLISECOND, Stubs::copy);
        Cpu.repeat(400 * Cpu.MILLISECOND, Stubs::dispatch);
    }

    static void copy() {
        for (int i = 0; i < 1000; i++) {
            copy(FROM.length - i);
        }
    }

    static void copy(int length) {
        System.arraycopy(FROM, 0, TO, 0, length);
    }

    static void dispatch() {
        long sum = 0;
        for (int i = 0; i < 100_000; i++) {
            sum += FOUR_KINDS[i & 3].getAsLong();
        }
        Cpu.sink = sum;
    }
}
