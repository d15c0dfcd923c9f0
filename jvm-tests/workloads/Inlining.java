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

    /** It has branches, because an emulator delivers an interrupt only after one. */
    static long inner(long x) {
        return x % 61 == 0 || x % 67 == 0 || x % 71 == 0 || x % 73 == 0 || x % 79 == 0 ? x * x : x * 31 + 7; // inner
    }
}
