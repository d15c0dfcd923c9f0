import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads yield, park, hold monitors and throw at all depths, while their frozen frames are collected. */
public final class SoakVirtualThreads {
    private static volatile Object garbage;

    public static void main(String[] args) throws Exception {
        Soak.repeat(() -> {
            try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
                List<Future<Long>> results = new ArrayList<>();
                for (int i = 0; i < 1000; i++) {
                    int number = i;
                    results.add(threads.submit(() -> live(number)));
                }
                System.gc();
                long digest = 0;
                for (Future<Long> result : results) {
                    digest = Soak.mix(digest, result.get());
                }
                return digest;
            }
        });
    }

    private static long live(int number) {
        long digest = number;
        for (int turn = 0; turn < 10; turn++) {
            try {
                digest = descend(digest, (number + turn * 37) % 150, turn);
            } catch (IllegalStateException expected) {
                digest++;
            }
        }
        return digest;
    }

    private static long descend(long x, int depth, int turn) {
        long result = depth == 0 ? bottom(x, turn) : descend(x + depth, depth - 1, turn);
        if (depth % 50 == 49) {
            Thread.yield();
        }
        for (int i = 0; i < 40; i++) {
            result = Soak.mix(result, i);
        }
        return result;
    }

    private static long bottom(long x, int turn) {
        byte[] block = new byte[8192];
        garbage = block;
        if (turn == 3) {
            LockSupport.parkNanos(100_000);
        } else if (turn == 5) {
            synchronized (block) {
                Thread.yield();
            }
        } else {
            Thread.yield();
        }
        if (turn == 7) {
            throw new IllegalStateException();
        }
        return x + block.length;
    }
}
