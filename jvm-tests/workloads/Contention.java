import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * A thread named "waiter" waits in each way for one named "holder", and reports the nanoseconds that it waited.
 * The workers of two executors are idle meanwhile. Arguments: rounds; microseconds that each wait lasts.
 */
public final class Contention {
    private static final Gate GATE = new Gate();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Condition CONDITION = LOCK.newCondition();
    private static final Semaphore SEMAPHORE = new Semaphore(0);
    private static final BlockingQueue<Object> POOL = new ArrayBlockingQueue<>(1);
    private static final String[] WAYS = {"monitor", "lock", "condition", "semaphore", "pool"};

    /** Odd once the holder is ready for the next wait, even once the waiter has been through it. */
    private static volatile int step;

    public static void main(String[] args) throws Exception {
        run(Thread::new, Integer.parseInt(args[0]), Long.parseLong(args[1]) * 1000);
    }

    public static void run(ThreadFactory waiters, int rounds, long nanos) throws Exception {
        ExecutorService[] executors = {Executors.newFixedThreadPool(2), new ForkJoinPool(2)};
        Thread holder = Cpu.start("holder", () -> {
            for (int i = 0; i < rounds * WAYS.length; i++) {
                await(2 * i);
                hold(i % WAYS.length, nanos);
                executors[i % 2].execute(() -> Cpu.sink++);
            }
        });
        CountDownLatch done = new CountDownLatch(1);
        Thread waiter = waiters.newThread(() -> {
            long[] waited = new long[WAYS.length];
            for (int i = 0; i < rounds * WAYS.length; i++) {
                waited[i % WAYS.length] += timeWait(i);
            }
            for (int way = 0; way < WAYS.length; way++) {
                Cpu.report(WAYS[way], waited[way]);
            }
            done.countDown();
        });
        waiter.setName("waiter");
        waiter.start();
        holder.join();
        done.await();
        for (ExecutorService executor : executors) {
            executor.shutdown();
        }
    }

    private static void await(int wanted) {
        while (step < wanted) {
            LockSupport.parkNanos(50_000);
        }
    }

    private static void linger(long nanos) {
        step++;
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) {
            LockSupport.parkNanos(end - System.nanoTime());
        }
    }

    private static void hold(int way, long nanos) throws InterruptedException {
        if (way == 0) {
            synchronized (GATE) {
                linger(nanos);
            }
        } else if (way == 1) {
            LOCK.lock();
            linger(nanos);
            LOCK.unlock();
        } else {
            int waiting = step + 1;
            linger(nanos);
            while (way == 2 && step == waiting) {
                LOCK.lock();
                CONDITION.signal();
                LOCK.unlock();
                LockSupport.parkNanos(200_000);
            }
            if (way == 3) {
                SEMAPHORE.release();
            } else if (way == 4) {
                POOL.put(GATE);
            }
        }
    }

    private static long timeWait(int turn) {
        await(2 * turn + 1);
        long start = System.nanoTime();
        try {
            switch (turn % WAYS.length) {
                case 0: monitor(); break;
                case 1: lock(); break;
                case 2: condition(); break;
                case 3: semaphore(); break;
                default: pool(); break;
            }
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
        long waited = System.nanoTime() - start;
        step++;
        return waited;
    }

    static void monitor() {
        synchronized (GATE) {
            Cpu.sink++;
        }
    }

    static void lock() {
        LOCK.lock();
        LOCK.unlock();
    }

    static void condition() throws InterruptedException {
        LOCK.lock();
        CONDITION.await();
        LOCK.unlock();
    }

    static void semaphore() throws InterruptedException {
        SEMAPHORE.acquire();
    }

    static void pool() throws InterruptedException {
        POOL.take();
    }

    private static final class Gate {}
}
