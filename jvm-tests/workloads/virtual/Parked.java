import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;

/**
 * Virtual threads wait: three quarters in {@code most}, started on their own, and a quarter in {@code rest},
 * started by an executor. One more sleeps for brief times under the name "napper". Reports the nanoseconds spent in each.
 * Arguments: the number of threads; the milliseconds before it says "ready" and waits for input.
 */
public final class Parked {
    private static final CountDownLatch END = new CountDownLatch(1);
    private static final LongAdder[] WAITED = {new LongAdder(), new LongAdder(), new LongAdder()};

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        CountDownLatch ended = new CountDownLatch(count + 1);
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < count / 4; i++) {
                executor.execute(timed(1, Parked::rest, ended));
                for (int j = 0; j < 3; j++) {
                    Thread.startVirtualThread(timed(0, Parked::most, ended));
                }
            }
            Thread.ofVirtual().name("napper").start(timed(2, Parked::nap, ended));
            Thread.sleep(Long.parseLong(args[1]));
            Cpu.pause("ready");
            END.countDown();
            ended.await();
        }
        Cpu.report("most", WAITED[0].sum());
        Cpu.report("rest", WAITED[1].sum());
        Cpu.report("nap", WAITED[2].sum());
    }

    private static Runnable timed(int index, Cpu.Step step, CountDownLatch ended) {
        return () -> {
            long start = System.nanoTime();
            try {
                step.run();
            } catch (Exception unexpected) {
                throw new IllegalStateException(unexpected);
            }
            WAITED[index].add(System.nanoTime() - start);
            ended.countDown();
        };
    }

    static void most() throws InterruptedException {
        END.await();
    }

    static void rest() throws InterruptedException {
        END.await();
    }

    static void nap() throws InterruptedException {
        while (END.getCount() > 0) {
            Thread.sleep(7);
        }
    }
}
