/**
 * Allocates known amounts. Arguments: MiB of small arrays, MiB of large ones, MiB that stay reachable.
 * With {@code -Dcollect=true}, a garbage collection follows those.
 * It also makes objects that never escape, and reports how many bytes the JVM counted for those.
 */
public final class Allocations {
    private static final int ARRAY_HEADER = 16;
    private static final int SMALL = 128;
    private static final int LARGE = 1 << 20;
    private static final int LEAKED = 1024;

    private static volatile Object sink;
    private static long[][] leaked;

    public static void main(String[] args) throws Exception {
        long[] mebibytes = {Long.parseLong(args[0]), Long.parseLong(args[1]), Long.parseLong(args[2])};
        leaked = new long[(int) (mebibytes[2] * (1 << 20) / LEAKED)][];
        for (int round = 0; round < 64; round++) {
            small(mebibytes[0] << 14);
            // JDK 11 does not sample what follows a large object until its next TLAB, which would be half the leak.
            leak(leaked.length / 64 * round, leaked.length / 64);
            large(mebibytes[1] << 14);
        }
        if (Boolean.getBoolean("collect")) {
            System.gc();
        }
        com.sun.management.ThreadMXBean threads =
                (com.sun.management.ThreadMXBean) java.lang.management.ManagementFactory.getThreadMXBean();
        long before = 0;
        for (int round = 0; round < 20_000; round++) {
            if (round == 19_000) {
                before = threads.getThreadAllocatedBytes(id());
            }
            Cpu.sink = local(round);
        }
        Cpu.report("escaped", threads.getThreadAllocatedBytes(id()) - before);
        Cpu.pause("done");
    }

    @SuppressWarnings("deprecation")
    private static long id() {
        return Thread.currentThread().getId();
    }

    static void small(long bytes) {
        for (long done = 0; done < bytes; done += SMALL) {
            sink = new byte[SMALL - ARRAY_HEADER];
        }
    }

    static void large(long bytes) {
        for (long done = 0; done < bytes; done += LARGE) {
            sink = new int[(LARGE - ARRAY_HEADER) / 4];
        }
    }

    static void leak(int first, int count) {
        for (int i = first; i < first + count; i++) {
            leaked[i] = new long[(LEAKED - ARRAY_HEADER) / 8];
        }
    }

    static long local(int seed) {
        long sum = 0;
        for (int i = 0; i < 100; i++) {
            long[] pair = {seed, i};
            sum += pair[0] * pair[1];
        }
        return sum;
    }
}
