/**
 * One thread keeps the JVM waiting for its safepoints, in a compiled loop that has no poll. Another is as busy, but stops
 * at once. The argument is the number of safepoints. Run it with -Xbatch, -XX:-TieredCompilation and -XX:+UseSerialGC.
 */
public final class SlowSafepoints {
    private static volatile int loopsBegun;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 30_000; i++) {
            Cpu.sink = withoutPoll(10);
        }
        Cpu.pause("paused");
        Cpu.start("innocent", SlowSafepoints::innocent);
        Cpu.start("culprit", SlowSafepoints::culprit);
        long waited = 0;
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            // An agent that polls the JVM's counters must see one safepoint end before the next is requested.
            Thread.sleep(50);
            for (int seen = loopsBegun; seen == loopsBegun; ) {
                Thread.sleep(1);
            }
            long start = System.nanoTime();
            Cpu.sink = Thread.getAllStackTraces().size();
            waited += System.nanoTime() - start;
        }
        Cpu.report("waited", waited);
        Cpu.pause("done");
    }

    static void innocent() {
        while (true) {
            Cpu.sink++;
        }
    }

    static void culprit() {
        while (true) {
            loopsBegun++;
            Cpu.sink = withoutPoll(40_000_000);
        }
    }

    static long withoutPoll(int rounds) {
        long x = 1;
        for (int i = 0; i < rounds; i++) {
            x = (x ^ x >>> 7) * 0x9e3779b97f4a7c15L;
        }
        return x;
    }
}
