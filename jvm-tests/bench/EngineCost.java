import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.concurrent.Semaphore;

/**
 * Usage: EngineCost WORK. Does a fixed amount of one kind of work, 60 frames deep, after a warm-up.
 * Prints the nanoseconds of CPU that all threads but the JIT compilers used for it.
 */
public class EngineCost {
    private static final int DEPTH = 55;
    private static final int TURNS = 100;
    /** Long enough for a profiler's own threads to catch up. */
    private static final long SETTLE_MILLIS = 600;
    private static final Semaphore PING = new Semaphore(0);
    private static final Semaphore PONG = new Semaphore(0);

    private static volatile Object sink;
    private static long state = 1;

    public static void main(String[] args) throws Exception {
        String work = args[0];
        if (work.equals("idle")) {
            for (int i = 0; i < 2000; i++) {
                start(() -> PING.acquireUninterruptibly());
            }
        } else if (work.equals("handoff")) {
            start(() -> descend("answer", DEPTH));
        }
        long cpu = 0;
        for (int turns : new int[] {TURNS / 2, TURNS}) {
            cpu = -cpuOfAllThreads();
            for (int turn = 0; turn < turns; turn++) {
                descend(work, DEPTH);
            }
            Thread.sleep(SETTLE_MILLIS);
            cpu += cpuOfAllThreads();
        }
        System.out.println("cpu=" + cpu);
    }

    private static void start(Runnable task) {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
    }

    static void descend(String work, int depth) {
        if (depth > 0) {
            descend(work, depth - 1);
            return;
        }
        switch (work) {
            case "allocate": allocate(); break;
            case "handoff": handOff(); break;
            case "answer": answer(); break;
            case "fault": sink = ByteBuffer.allocateDirect(1 << 20); break;
            case "slow-calls": calls(500, 2000); break;
            case "quick-calls": calls(100_000, 1); break;
            default: java.util.concurrent.locks.LockSupport.parkNanos(20_000_000); break;
        }
    }

    static void allocate() {
        for (int i = 0; i < 10_000; i++) {
            sink = new byte[1008];
        }
    }

    static void handOff() {
        for (int i = 0; i < 100; i++) {
            PING.release();
            PONG.acquireUninterruptibly();
        }
    }

    /** It answers late enough for the other thread to have parked. */
    static void answer() {
        while (true) {
            PING.acquireUninterruptibly();
            compute(5000);
            PONG.release();
        }
    }

    static void calls(int count, int steps) {
        for (int i = 0; i < count; i++) {
            traced(steps);
        }
    }

    static void traced(int steps) {
        compute(steps);
    }

    static void compute(int steps) {
        for (int i = 0; i < steps; i++) {
            state = (state ^ state >>> 29) * 0x5DEECE66DL + 11;
        }
    }

    private static long cpuOfAllThreads() throws IOException {
        long sum = 0;
        File self = new File("/proc/thread-self").getCanonicalFile();
        long own = cpuOf(self);
        for (File task : new File("/proc/self/task").listFiles()) {
            try {
                boolean isCompiler = Files.readAllLines(task.toPath().resolve("comm")).get(0).contains(" Comp");
                sum += task.getName().equals(self.getName()) ? own : isCompiler ? 0 : cpuOf(task);
            } catch (IOException ended) {
                // The thread has ended since the folder was listed.
            }
        }
        return sum;
    }

    private static long cpuOf(File task) throws IOException {
        return Long.parseLong(Files.readAllLines(task.toPath().resolve("schedstat")).get(0).split(" ")[0]);
    }
}
