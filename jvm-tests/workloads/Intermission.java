/** Computes, sleeps for the given milliseconds, and computes again. */
public final class Intermission {
    private static final long TURN = 300 * Cpu.MILLISECOND;

    public static void main(String[] args) throws Exception {
        before();
        Thread.sleep(Long.parseLong(args[0]));
        after();
    }

    static void before() {
        Cpu.report("before", Cpu.burn(TURN));
    }

    static void after() {
        Cpu.report("after", Cpu.burn(TURN));
    }
}
