import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import jvmprof.Labels;

/**
 * Causes every event that the agent records, in as many rounds as the argument says. Two threads contend for a monitor
 * and a lock, and one of them is a virtual thread where the JDK has those.
 */
@SuppressWarnings("try")
public final class EveryEvent {
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final List<Object> RETAINED = new ArrayList<>();

    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        Thread other = start(() -> serve("/users", rounds));
        serve("/orders", rounds);
        other.join();
        System.gc();
    }

    private static Thread start(Runnable work) throws ReflectiveOperationException {
        try {
            return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
        } catch (NoSuchMethodException beforeJdk21) {
            Thread thread = new Thread(work, "server");
            thread.start();
            return thread;
        }
    }

    private static void serve(String endpoint, int rounds) {
        for (int round = 0; round < rounds; round++) {
            try (Labels labels = Labels.set("endpoint", endpoint)) {
                compute();
                allocate();
                holdMonitor();
                holdLock();
            }
        }
    }

    static void compute() {
        Cpu.sink = Cpu.spin(1_000_000);
    }

    private static void allocate() {
        for (int i = 0; i < 20_000; i++) {
            sink = Long.valueOf(1000 + i);
        }
        synchronized (RETAINED) {
            RETAINED.add(new byte[64 << 10]);
        }
    }

    private static void holdMonitor() {
        synchronized (MONITOR) {
            sleep(8);
        }
    }

    private static void holdLock() {
        LOCK.lock();
        try {
            sleep(Cpu.sink % 2 == 0 ? 2 : 16);
        } finally {
            LOCK.unlock();
        }
    }

    private static void sleep(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }
}
