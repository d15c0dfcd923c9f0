/** Splits the given milliseconds of CPU time 6:3:1 among three methods, and reports what each took. */
public final class Split {
    private static final int ROUNDS = 5;

    public static void main(String[] args) {
        long tenth = Cpu.millis(args[0]) / ROUNDS / 10;
        long large = 0;
        long medium = 0;
        long small = 0;
        for (int round = 0; round < ROUNDS; round++) {
            large += large(tenth);
            medium += medium(tenth);
            small += small(tenth);
        }
        Cpu.report("large", large);
        Cpu.report("medium", medium);
        Cpu.report("small", small);
        Cpu.report("total", large + medium + small);
    }

    static long large(long tenth) {
        return Cpu.burn(6 * tenth);
    }

    static long medium(long tenth) {
        return Cpu.burn(3 * tenth);
    }

    static long small(long tenth) {
        return Cpu.burn(tenth);
    }
}
