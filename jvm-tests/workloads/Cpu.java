import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Paths;

/** What the workloads share: burning and measuring a thread's CPU time, and talking to the test. */
public final class Cpu {
    public static final long MILLISECOND = 1_000_000;

    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    /** Takes results, so that the JIT compilers cannot remove the work behind them. */
    public static volatile long sink;

    private Cpu() {}

    /** The CPU time of this thread, in nanoseconds. */
    public static long now() {
        return THREADS.getCurrentThreadCpuTime();
    }

    /** Computes for this much CPU time, nearly all of it in user mode, and returns how much it really took. */
    public static long burn(long nanos) {
        long start = now();
        long used;
        do {
            sink = spin(20_000);
            used = now() - start;
        } while (used < nanos);
        return used;
    }

    public static long spin(int rounds) {
        long x = sink | 1;
        for (int i = 0; i < rounds; i++) {
            x ^= x << 13;
            x ^= x >>> 7;
            x ^= x << 17;
        }
        return x;
    }

    /** Repeats a step for this much CPU time, and returns how much it really took. */
    public static long repeat(long nanos, Step step) throws Exception {
        long start = now();
        while (now() - start < nanos) {
            step.run();
        }
        return now() - start;
    }

    /** Runs a step in a daemon thread. If the step fails, so does the JVM. */
    public static Thread start(String name, Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Exception | Error failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** The kernel's id of this thread. */
    public static long tid() throws IOException {
        return Long.parseLong(Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName().toString());
    }

    /** Reads an argument in milliseconds as nanoseconds. */
    public static long millis(String argument) {
        return Long.parseLong(argument) * MILLISECOND;
    }

    public static void report(String name, long value) {
        System.out.println(name + "=" + value);
    }

    /** Prints a line, and waits until the test sends one or closes standard input. */
    public static void pause(String line) throws IOException {
        System.out.println(line);
        sink = System.in.read();
    }

    /** A piece of work. */
    public interface Step {
        void run() throws Exception;
    }
}
