import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Usage: SampleCost SLICE STRETCH [LIBRARY PERIOD], with times in nanoseconds. For each newline of input, a steady
 * loop at the end of the generated class Chain runs for SLICE on a thread named "probe". For any other character it
 * runs for STRETCH. At the end of input this prints how much time was taken from the probe in the slices.
 * With LIBRARY, a build of bare_signal.c, the probe also gets a signal that does nothing each period.
 */
public class SampleCost {
    /** About half a microsecond of arithmetic, so that samples land in Java code and not in the clock. */
    private static final int STEPS = 256;
    /** A turn of the loop that is this much longer than the shortest one was interrupted. */
    private static final long SHORTEST_GAP = 1_500;
    /** A longer gap is the work of the scheduler or the hypervisor, not a sample. */
    private static final long LONGEST_GAP = 1_000_000;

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
            if (bareSignals) {
                startSignals(Long.parseLong(args[3]));
            }
        }).get();

        long allGaps = 0;
        long allLeftOut = 0;
        System.out.println("ready");
        for (int input; (input = System.in.read()) >= 0; System.out.println("ready")) {
            boolean isSlice = input == '\n';
            duration = Long.parseLong(args[isSlice ? 0 : 1]);
            gaps = 0;
            leftOut = 0;
            probe.submit(chain).get();
            allGaps += isSlice ? gaps : 0;
            allLeftOut += isSlice ? leftOut : 0;
        }
        probe.shutdown();
        System.out.printf("gaps=%d%nleft_out=%d%n", allGaps, allLeftOut);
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
}
