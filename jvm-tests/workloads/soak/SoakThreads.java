import java.util.concurrent.atomic.AtomicLong;

/** Starts threads without a break. Each lives for a few samples at most, and every fourth dies of an exception. */
public final class SoakThreads {
    public static void main(String[] args) throws Exception {
        Soak.repeat(() -> {
            AtomicLong sum = new AtomicLong();
            Thread[] threads = new Thread[8];
            for (int batch = 0; batch < 40; batch++) {
                for (int i = 0; i < threads.length; i++) {
                    int number = batch * threads.length + i;
                    threads[i] = new Thread(() -> live(number, sum), "brief-" + number);
                    threads[i].setUncaughtExceptionHandler((thread, failure) -> sum.addAndGet(failure.toString().hashCode()));
                    threads[i].start();
                }
                for (Thread thread : threads) {
                    thread.join();
                }
            }
            return sum.get();
        });
    }

    private static void live(int number, AtomicLong sum) {
        long digest = number;
        for (int i = 0; i < number * 4; i++) {
            digest = new Payload().applyAsLong(digest);
        }
        sum.addAndGet(digest);
        if (number % 4 == 0) {
            throw new IllegalStateException("thread " + number);
        }
    }
}
