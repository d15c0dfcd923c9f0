import java.util.concurrent.locks.LockSupport;

/**
 * A virtual thread named "sleeper" sleeps and computes in turn, deep in its stack, while the garbage
 * collector moves its frozen frames. Prints that thread's id.
 * Arguments: descents; their depth, in frames of {@code even} and {@code odd}; how many unnamed virtual
 * threads run the same code first, to get all of it compiled.
 */
public final class Sleeper {
    private static final int TURNS = 4;
    private static final int MIN_ROUNDS = 1_000_000;
    private static final int DESCENTS_BETWEEN_COLLECTIONS = 16;

    private static volatile boolean collect;

    public static void main(String[] args) throws InterruptedException {
        int descents = Integer.parseInt(args[0]);
        int depth = Integer.parseInt(args[1]);
        Thread[] warmers = new Thread[100];
        for (int left = Integer.parseInt(args[2]); left > 0; left -= warmers.length) {
            for (int i = 0; i < warmers.length; i++) {
                warmers[i] = Thread.startVirtualThread(task(1, 4, 10, i % 10));
            }
            for (Thread warmer : warmers) {
                warmer.join();
            }
        }

        Thread sleeper = Thread.ofVirtual().name("sleeper").start(task(descents, depth, roundsPerTurn(), 500_000));
        Cpu.report("id", sleeper.threadId());
        while (sleeper.isAlive()) {
            sleeper.join(5);
            if (collect) {
                collect = false;
                System.gc();
            }
        }
    }

    /** A turn takes at least 1.2 ms of CPU time, so that a fast processor gives enough samples too. */
    private static int roundsPerTurn() {
        long fastest = Long.MAX_VALUE;
        for (int i = 0; i < 4; i++) {
            long start = Cpu.now();
            Cpu.sink = Cpu.spin(MIN_ROUNDS);
            fastest = Math.min(fastest, Cpu.now() - start + 1);
        }
        return (int) Math.max(MIN_ROUNDS, MIN_ROUNDS * 1_200_000L / fastest);
    }

    private static Runnable task(int descents, int depth, int rounds, long sleepNanos) {
        return () -> repeat(descents, depth, rounds, sleepNanos);
    }

    static void repeat(int descents, int depth, int rounds, long sleepNanos) {
        for (int i = 0; i < descents; i++) {
            collect = i % DESCENTS_BETWEEN_COLLECTIONS == 0;
            Cpu.sink = even(depth, rounds, sleepNanos);
        }
    }

    static long even(int depth, int rounds, long sleepNanos) {
        return odd(depth - 1, rounds, sleepNanos) + depth;
    }

    /** Also computes on the way back, when the frames below are still frozen. */
    static long odd(int depth, int rounds, long sleepNanos) {
        long below = depth > 1 ? even(depth - 1, rounds, sleepNanos) : bottom(rounds, sleepNanos);
        return below + Cpu.spin(rounds >> 7);
    }

    static long bottom(int rounds, long sleepNanos) {
        long sum = 0;
        for (int turn = 0; turn < TURNS; turn++) {
            LockSupport.parkNanos(sleepNanos);
            sum += Cpu.spin(rounds);
        }
        return sum;
    }
}
