import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.ReentrantLock;

/**
 * The threads "left" and "right" deadlock: "left" waits for a monitor that "right" holds, and "right" for a lock that
 * "left" holds. A crowd waits for a semaphore, and the workers of an executor are idle. After a while the program
 * reports for how many nanoseconds the threads have waited, pauses, and exits. Argument: the size of the crowd.
 */
public final class Deadlock {
    private static final Gate GATE = new Gate();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Semaphore NEVER = new Semaphore(0);
    private static volatile int holders;

    public static void main(String[] args) throws Exception {
        run(Thread::new, Integer.parseInt(args[0]));
    }

    public static void run(ThreadFactory factory, int crowdSize) throws Exception {
        ExecutorService idle = Executors.newFixedThreadPool(2);
        idle.submit(() -> Cpu.sink++).get();
        Thread[] crowd = new Thread[crowdSize];
        for (int i = 0; i < crowdSize; i++) {
            crowd[i] = start(factory, "crowd", Deadlock::acquire);
            // The first thread initialises classes alone, so that the others have no wait but the intended one.
            awaitState(crowd[0], Thread.State.WAITING);
        }
        for (Thread thread : crowd) {
            awaitState(thread, Thread.State.WAITING);
        }

        Thread left = start(factory, "left", () -> {
            LOCK.lock();
            holders = 1;
            awaitHolders(2);
            enterMonitor();
        });
        Thread right = start(factory, "right", () -> {
            awaitHolders(1);
            synchronized (GATE) {
                holders = 2;
                takeLock();
            }
        });
        awaitState(left, Thread.State.BLOCKED);
        awaitState(right, Thread.State.WAITING);
        long deadlocked = System.nanoTime();
        Thread.sleep(500);
        Cpu.report("waited", System.nanoTime() - deadlocked);
        Cpu.pause("deadlocked");
        System.exit(0);
    }

    private static Thread start(ThreadFactory factory, String name, Runnable task) {
        Thread thread = factory.newThread(task);
        thread.setName(name);
        thread.start();
        return thread;
    }

    private static void awaitState(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state) {
            Thread.sleep(1);
        }
    }

    private static void awaitHolders(int count) {
        while (holders < count) {
            Thread.yield();
        }
    }

    static void enterMonitor() {
        synchronized (GATE) {
            Cpu.sink++;
        }
    }

    static void takeLock() {
        LOCK.lock();
    }

    static void acquire() {
        NEVER.acquireUninterruptibly();
    }

    private static final class Gate {}
}
