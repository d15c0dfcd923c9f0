import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** Three virtual threads each take a lock, and then wait for that of the next. The program then exits. */
public final class VirtualLockCycle {
    private static final ReentrantLock[] LOCKS = {new ReentrantLock(), new ReentrantLock(), new ReentrantLock()};
    private static final Phaser TAKEN = new Phaser(LOCKS.length);

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < LOCKS.length; i++) {
            int own = i;
            Thread.ofVirtual().name("diner-" + i).start(() -> dine(own));
        }
        for (ReentrantLock lock : LOCKS) {
            while (!lock.hasQueuedThreads()) {
                Thread.sleep(1);
            }
        }
        Thread.sleep(600);
    }

    private static void dine(int own) {
        LOCKS[own].lock();
        TAKEN.arriveAndAwaitAdvance();
        LOCKS[(own + 1) % LOCKS.length].lock();
    }
}
