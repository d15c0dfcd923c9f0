/**
 * For each line of input, makes a known number of calls, and reports the nanoseconds that the slow ones took
 * as their caller saw it.
 */
public final class Calls {
    private static final long SLOW = 5;

    Calls(int turn) {
        if (turn % 2 == 0) {
            throw new IllegalArgumentException();
        }
    }

    public static void main(String[] args) throws Exception {
        for (System.out.println("ready"); System.in.read() >= 0; System.out.println("ready")) {
            long[] times = new long[3];
            for (int turn = 0; turn < 1000; turn++) {
                often();
                seldom(turn);
            }
            for (int turn = 0; turn < 10; turn++) {
                times[0] += Waits.elapsed(() -> work(true));
                times[1] += Waits.elapsed(Calls::catchFailure);
                times[2] += Waits.elapsed(() -> recurse(3));
                try {
                    Cpu.sink = new Calls(turn).hashCode();
                } catch (IllegalArgumentException expected) {
                    Cpu.sink++;
                }
            }
            Cpu.report("work", times[0]);
            Cpu.report("fail", times[1]);
            Cpu.report("recurse", times[2]);
        }
    }

    static void often() throws InterruptedException {
        work(false);
        work(false);
    }

    static void seldom(int turn) throws InterruptedException {
        if (turn % 2 == 0) {
            work(false);
        }
    }

    static synchronized long work(boolean isSlow) throws InterruptedException {
        if (!isSlow) {
            return Cpu.sink;
        }
        Thread.sleep(SLOW);
        return 0;
    }

    static void catchFailure() throws InterruptedException {
        try {
            fail();
        } catch (IllegalStateException expected) {
            Cpu.sink = expected.getStackTrace()[0].getLineNumber();
            Cpu.report("line", Cpu.sink);
        }
    }

    static void fail() throws InterruptedException {
        Thread.sleep(SLOW);
        throw new IllegalStateException(); // thrown
    }

    static double recurse(int depth) throws InterruptedException {
        Thread.sleep(SLOW);
        return depth > 1 ? recurse(depth - 1) + 1 : 0;
    }
}
