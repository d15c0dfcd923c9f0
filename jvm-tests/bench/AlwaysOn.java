import java.lang.management.ManagementFactory;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import jvmprof.Labels;
import jvmprof.Profiler;
import jvmprof.Span;

/**
 * A service whose eight threads keep about one processor busy, and in which one request in 200 waits for 30 ms. It turns
 * profiling on and off in turn, and prints the process's CPU time for each request in each period. Arguments: the options
 * of the run, and the number of pairs of periods.
 */
@SuppressWarnings("try")
public final class AlwaysOn {
    private static final int PERIOD_MILLIS = 2000;
    private static final Object STOCK = new Object();
    private static final LongAdder SERVED = new LongAdder();
    private static volatile long sink;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 8; i++) {
            Thread worker = new Thread(AlwaysOn::serve);
            worker.setDaemon(true);
            worker.start();
        }
        for (int pair = -2; pair < Integer.parseInt(args[1]); pair++) {
            long without = measure();
            Profiler.start(args[0]);
            long with = measure();
            Profiler.stop();
            if (pair >= 0) {
                System.out.println("without" + pair + "=" + without + "\nwith" + pair + "=" + with);
            }
        }
    }

    private static long processCpu() {
        return ((com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean())
                .getProcessCpuTime();
    }

    /** The start of a run is left out, because an always-on run starts once. */
    private static long measure() throws InterruptedException {
        Thread.sleep(PERIOD_MILLIS / 4);
        long cpu = processCpu();
        long served = SERVED.sum();
        Thread.sleep(PERIOD_MILLIS);
        return (processCpu() - cpu) / (SERVED.sum() - served);
    }

    private static void serve() {
        for (long request = 0; ; request++) {
            String id = Long.toHexString(request);
            try (Span span = Span.open("checkout", id);
                    Labels labels = Labels.set("route", "/orders", "trace_id", id)) {
                handle(request);
            }
            SERVED.increment();
            LockSupport.parkNanos(5_000_000);
        }
    }

    private static void handle(long request) {
        long x = sink;
        for (int i = 0; i < 600_000; i++) {
            x = x * 31 + (x >>> 7);
        }
        synchronized (STOCK) {
            sink = x;
        }
        LockSupport.parkNanos(request % 200 == 0 ? 30_000_000 : 1_000_000);
    }
}
