/** Overflows its stack again and again. */
public final class Overflow {
    private static long overflows;

    public static void main(String[] args) throws Exception {
        Cpu.start("overflowing", () -> Cpu.repeat(700 * Cpu.MILLISECOND, Overflow::overflow)).join();
        Cpu.report("overflows", overflows);
    }

    static void overflow() {
        try {
            Cpu.sink = recurse(0);
        } catch (StackOverflowError expected) {
            overflows++;
        }
    }

    static long recurse(long depth) {
        return recurse(depth + 1) + 1;
    }
}
