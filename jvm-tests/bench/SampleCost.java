import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Usage: SampleCost SLICE STRETCH [LIBRARY PERIOD], with times in nanoseconds. For each line of input, a steady
 * loop at the end of the generated class Chain runs for SLICE on a thread named "probe". At the end of input it
 * runs for a whole STRETCH. Then this prints how much time was taken from the probe in the slices, and how
 * much CPU the other threads used in the stretch.
 * With LIBRARY, a build of bare_signal.c, the probe also gets a signal that does nothing each period.
 */
public class SampleCost {
    /** About half a microsecond of arithmetic, so that samples land in Java code and not in the clock. */
    private static final int STEPS = 256;
    /** A turn of the loop that is this much longer than the shortest one was interrupted. */
    private static final long SHORTEST_GAP = 1_500;
    /** A longer gap is the work of the scheduler or the hypervisor, not a sample. */
    private static final long LONGEST_GAP = 1_000_000;

    private static volatile String probeId = "";
    private static long duration;
    private static long shortestTurn = LONGEST_GAP;
    private static long gaps;
    private static long leftOut;
    private static long state = 1;

    private static native void startSignals(long periodNanos);

    private static native long signalCount();

    public static void main(String[] args) throws Exception {
        Runnable chain = (Runnable) Class.forName("Chain").getDeclaredConstructor().newInstance();
        boolean bareSignals = args.length > 2;
        if (bareSignals) {
            load(args[2]);
        }
        warmUp(chain);

        ExecutorService probe = Executors.newSingleThreadExecutor(task -> new Thread(task, "probe"));
        probe.submit(() -> {
            probeId = threadId();
            if (bareSignals) {
                startSignals(Long.parseLong(args[3]));
            }
        }).get();

        gaps = 0;
        leftOut = 0;
        duration = Long.parseLong(args[0]);
        for (System.out.println("ready"); System.in.read() >= 0; System.out.println("ready")) {
            probe.submit(chain).get();
        }
        System.out.printf("gaps=%d%nleft_out=%d%n", gaps, leftOut);

        // This gives a collector the backlog that it has in a steady run.
        duration = Long.parseLong(args[1]) / 4;
        chain.run();
        duration = Long.parseLong(args[1]);
        Map<String, Long> before = cpuOfOtherThreads();
        probe.submit(chain).get();
        long others = 0;
        for (Map.Entry<String, Long> after : cpuOfOtherThreads().entrySet()) {
            others += after.getValue() - before.getOrDefault(after.getKey(), 0L);
        }
        probe.shutdown();
        System.out.println("other_threads=" + others);
        System.out.println("signals=" + (bareSignals ? signalCount() : 0));
    }

    @SuppressWarnings("restricted")
    private static void load(String library) {
        System.load(library);
    }

    /** Gets the chain compiled, and lets the profiler finish its set-up and meet these methods. */
    private static void warmUp(Runnable chain) {
        duration = 2_000;
        for (int i = 0; i < 30_000; i++) {
            chain.run();
        }
        duration = 10_000_000;
        for (int i = 0; i < 20; i++) {
            chain.run();
            cpuOfOtherThreads();
        }
    }

    /** The end of the chain. Its sums have no branches, so that a first long gap cannot deoptimize it. */
    static void spin() {
        long x = state;
        long start = System.nanoTime();
        for (long last = start; last - start < duration; ) {
            for (int i = 0; i < STEPS; i++) {
                x = (x ^ x >>> 29) * 0x5DEECE66DL + 11;
            }
            state = x;
            long now = System.nanoTime();
            long gap = now - last - shortestTurn;
            long ifLongEnough = (SHORTEST_GAP - gap) >> 63;
            long ifTooLong = (LONGEST_GAP - gap) >> 63;
            gaps += gap & ifLongEnough & ~ifTooLong;
            leftOut += gap & ifTooLong;
            shortestTurn += gap & (gap >> 63);
            last = now;
        }
    }

    /** Nanoseconds of CPU by thread id, without the caller, the probe and the compiler of this very code. */
    private static Map<String, Long> cpuOfOtherThreads() {
        Map<String, Long> cpu = new HashMap<>();
        for (File task : new File("/proc/self/task").listFiles()) {
            try {
                String line = Files.readAllLines(task.toPath().resolve("schedstat")).get(0);
                if (!Files.readAllLines(task.toPath().resolve("comm")).get(0).startsWith("C2 Comp")) {
                    cpu.put(task.getName(), Long.parseLong(line.split(" ")[0]));
                }
            } catch (IOException ended) {
                // The thread has ended since the folder was listed.
            }
        }
        cpu.remove(probeId);
        if (cpu.remove(threadId()) == null) {
            throw new IllegalStateException("cannot read /proc/thread-self/schedstat; the kernel needs CONFIG_SCHED_INFO");
        }
        return cpu;
    }

    private static String threadId() {
        try {
            return Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName().toString();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
