/** For each line of standard input it computes, collects the garbage, and computes in another method. */
public final class Turns {
    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        while (System.in.read() >= 0) {
            long burned = before();
            System.gc();
            Cpu.report("burned", burned + after());
        }
    }

    static long before() {
        return Cpu.burn(100 * Cpu.MILLISECOND);
    }

    static long after() {
        return Cpu.burn(100 * Cpu.MILLISECOND);
    }
}
