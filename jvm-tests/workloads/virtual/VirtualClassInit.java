import java.net.URL;
import java.net.URLClassLoader;
import java.util.concurrent.Phaser;

/** Virtual threads race to initialise many copies of a class. Then they sleep, and the program exits. */
public final class VirtualClassInit {
    private static final int THREADS = 16;
    private static final int COPIES = 300;

    public static void main(String[] args) throws Exception {
        URL[] path = {VirtualClassInit.class.getProtectionDomain().getCodeSource().getLocation()};
        Runnable[] users = new Runnable[COPIES];
        for (int i = 0; i < COPIES; i++) {
            Class<?> user = new URLClassLoader(path, null).loadClass(User.class.getName());
            users[i] = (Runnable) user.getConstructor().newInstance();
        }
        Phaser racers = new Phaser(THREADS);
        Phaser done = new Phaser(THREADS + 1);
        for (int i = 0; i < THREADS; i++) {
            Thread.startVirtualThread(() -> {
                for (Runnable user : users) {
                    racers.arriveAndAwaitAdvance();
                    user.run();
                }
                done.arrive();
                rest();
            });
        }
        done.arriveAndAwaitAdvance();
        Thread.sleep(200);
    }

    static void rest() {
        try {
            Thread.sleep(Long.MAX_VALUE);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** The first use of {@link Slow} is in interpreted code, where a virtual thread can leave its carrier. */
    public static final class User implements Runnable {
        @Override
        public void run() {
            Slow.uses++;
        }
    }

    private static final class Slow {
        static int uses;

        static {
            for (long end = System.nanoTime() + 50_000; System.nanoTime() < end; ) {
                Thread.onSpinWait();
            }
        }
    }
}
