/** Allocates heavily at the bottom of a deep stack, with a live set that gives the collector work. */
public final class Garbage {
    private static final Object[] LIVE = new Object[20_000];
    private static int next;

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 10; round++) {
            Cpu.repeat(50 * Cpu.MILLISECOND, () -> descend(300));
            System.gc();
        }
        Cpu.pause("done");
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        for (int i = 0; i < 10_000; i++) {
            next = (next + 1) % LIVE.length;
            LIVE[next] = new Object[] {new byte[32]};
        }
    }
}
