import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The thread "keeper" holds a monitor while it sleeps, and then a lock while it computes. Two threads wait for each. Between
 * those, the keeper computes with no lock held. It reports how long the others have waited for each lock.
 */
public final class LockKeeper {
    private static final int WAITERS = 2;
    private static final Object MONITOR = new Object();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Semaphore TURNS = new Semaphore(0);
    private static final Semaphore DONE = new Semaphore(0);
    private static final long[] WAITED = new long[2];
    private static volatile boolean isMonitorsTurn;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < WAITERS; i++) {
            Cpu.start("waiter", LockKeeper::waitInTurn);
        }
        Cpu.start("keeper", () -> {
            for (int round = 0; round < 5; round++) {
                isMonitorsTurn = true;
                reload();
                DONE.acquire(WAITERS);
                isMonitorsTurn = false;
                rebuild();
                DONE.acquire(WAITERS);
                idleAbout();
            }
        }).join();
        Cpu.report("monitor", WAITED[0]);
        Cpu.report("lock", WAITED[1]);
    }

    private static void reload() throws InterruptedException {
        synchronized (MONITOR) {
            TURNS.release(WAITERS);
            Thread.sleep(150);
        }
    }

    private static void rebuild() {
        LOCK.lock();
        TURNS.release(WAITERS);
        Cpu.burn(150 * Cpu.MILLISECOND);
        LOCK.unlock();
    }

    private static void idleAbout() {
        Cpu.burn(30 * Cpu.MILLISECOND);
    }

    private static void waitInTurn() throws InterruptedException {
        while (true) {
            TURNS.acquire();
            long start = System.nanoTime();
            if (isMonitorsTurn) {
                synchronized (MONITOR) {
                    WAITED[0] += System.nanoTime() - start;
                }
            } else {
                LOCK.lock();
                WAITED[1] += System.nanoTime() - start;
                LOCK.unlock();
            }
            DONE.release();
        }
    }
}
