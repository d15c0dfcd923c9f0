/** Spends its time in a method that is inlined, two levels deep, into a loop with no safepoint in it. */
public final class Inlining {
    public static void main(String[] args) throws Exception {
        Cpu.repeat(Cpu.millis(args[0]), () -> Cpu.sink = outer(Cpu.sink));
    }

    static long outer(long x) {
        for (int i = 0; i < 10_000; i++) {
            x = middle(x + i); // outer
        }
        return x;
    }

    static long middle(long x) {
        return inner(x); // middle
    }

    static long inner(long x) {
        return (((((x * x + 3) * x + 5) * x + 7) * x + 11) * x + 13) * x + 17; // inner
    }
}
