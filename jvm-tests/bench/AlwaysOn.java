import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import jvmprof.Span;

/**
 * A service whose seven threads keep most of a processor busy, and in which one request in 200 waits for 30 ms. It prints
 * the process's nanoseconds of CPU time for each request, in each period. Argument: the number of periods.
 */
@SuppressWarnings("try")
public final class AlwaysOn {
    private static final int PERIOD_MILLIS = 3000;
    private static final long WORK_NANOS = 700_000;
    private static final long INTERRUPTION_NANOS = 1000;
    private static final Object STOCK = new Object();
    private static final LongAdder SERVED = new LongAdder();
    private static volatile long sink;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 7; i++) {
            Thread worker = new Thread(AlwaysOn::serve);
            worker.setDaemon(true);
            worker.start();
        }
        // The JIT compilers take this long to finish.
        measure(25_000);
        for (int period = 0; period < Integer.parseInt(args[0]); period++) {
            System.out.println("period" + period + "=" + measure(PERIOD_MILLIS));
        }
    }

    private static long processCpu() {
        return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class).getProcessCpuTime();
    }

    private static long measure(int millis) throws InterruptedException {
        long cpu = processCpu();
        long served = SERVED.sum();
        Thread.sleep(millis);
        return (processCpu() - cpu) / Math.max(1, SERVED.sum() - served);
    }

    private static void serve() {
        for (long request = 0; ; request++) {
            String id = Long.toHexString(request);
            try (Span span = Span.open("checkout", id)) {
                handle(request);
            }
            SERVED.increment();
            LockSupport.parkNanos(5_000_000);
        }
    }

    private static void handle(long request) {
        compute();
        synchronized (STOCK) {
            sink++;
        }
        LockSupport.parkNanos(request % 200 == 0 ? 30_000_000 : 1_000_000);
    }

    /**
     * Runs for a fixed time in which nothing interrupts it. A fixed number of instructions would vary more with the host's
     * load than with profiling.
     */
    private static void compute() {
        long last = System.nanoTime();
        for (long done = 0; done < WORK_NANOS; ) {
            long now = System.nanoTime();
            done += now - last < INTERRUPTION_NANOS ? now - last : 0;
            last = now;
        }
    }
}
