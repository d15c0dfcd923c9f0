import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import jvmprof.Span;

/**
 * A service in which one request in 200 is slow. Each argument is a scenario: the faults of {@link Faults} that its slow
 * requests meet in turn, joined by a plus. Its requests are spans with the scenario as their name.
 *
 * <p>For each scenario, it reports the nanoseconds that each fault has cost, those that the slowest 1% have spent in the
 * work of every request, and the exact percentiles. With {@code -Dvirtual=true} a virtual thread serves the requests.
 */
@SuppressWarnings("try")
public final class Checkout {
    private static final int SLOW_ONE_IN = 200;
    private static final int SLOW_FOR_EACH_FAULT = Integer.getInteger("slow", 10);

    static String currentId;
    private static long commonWorkEnd;

    public static void main(String[] args) throws Exception {
        for (int request = 0; request < 2000; request++) {
            handle(null);
        }
        for (String scenario : args) {
            if (Boolean.getBoolean("virtual")) {
                Runnable task = () -> serveOrExit(scenario);
                ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
            } else {
                serve(scenario);
            }
        }
        System.exit(0);
    }

    private static void serveOrExit(String scenario) {
        try {
            serve(scenario);
        } catch (Exception failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    private static void serve(String scenario) throws Exception {
        String[] names = scenario.split("\\+");
        Faults.Fault[] faults = new Faults.Fault[names.length];
        for (int i = 0; i < names.length; i++) {
            faults[i] = Faults.named(names[i]);
        }
        long[] durations = new long[SLOW_ONE_IN * SLOW_FOR_EACH_FAULT * faults.length];
        long[] delays = new long[durations.length];
        long[] commonWork = new long[durations.length];
        boolean plantsDelay = scenario.contains("run_queue");
        for (int request = 0; request < durations.length; request++) {
            boolean isSlow = request % SLOW_ONE_IN == SLOW_ONE_IN / 2;
            Faults.Fault fault = isSlow ? faults[request / SLOW_ONE_IN % faults.length] : null;
            if (fault != null) {
                fault.prepare();
            }
            currentId = "request-" + request;
            long delay = plantsDelay ? Faults.runQueueDelay() : 0;
            long start = System.nanoTime();
            try (Span span = Span.open(scenario, currentId)) {
                handle(fault);
            }
            durations[request] = System.nanoTime() - start;
            commonWork[request] = commonWorkEnd - start;
            delays[request] = plantsDelay ? Faults.runQueueDelay() - delay : 0;
        }
        long[] sorted = durations.clone();
        Arrays.sort(sorted);
        // A busy machine delays other requests too, so this fault's cost is the delay of all of the slowest 1%.
        long delayOfSlowest = 0;
        long commonWorkOfSlowest = 0;
        for (int request = 0; request < durations.length; request++) {
            boolean isSlowest = durations[request] >= sorted[sorted.length * 99 / 100];
            delayOfSlowest += isSlowest ? Math.min(delays[request], durations[request]) : 0;
            commonWorkOfSlowest += isSlowest ? commonWork[request] : 0;
        }
        Cpu.report(scenario + ":common", commonWorkOfSlowest);
        for (int i = 0; i < names.length; i++) {
            Cpu.report(scenario + ":" + names[i], names[i].equals("run_queue") ? delayOfSlowest : faults[i].cost);
        }
        for (int percent : new int[] {50, 90, 100}) {
            Cpu.report(scenario + ":p" + percent, sorted[sorted.length * percent / 100 - 1]);
        }
    }

    static void handle(Faults.Fault fault) throws Exception {
        validate();
        audit();
        commonWorkEnd = System.nanoTime();
        if (fault != null) {
            fault.strike();
        }
    }

    /** Every request does this and the next, so neither is a cause unless the machine holds it up. */
    private static void validate() {
        Cpu.sink = Cpu.spin(60_000);
    }

    private static void audit() {
        LockSupport.parkNanos(30_000);
    }
}
