import java.util.HashMap;
import java.util.Map;

/** Serves 4,000 orders. A few of them are slow; docs/slow.md finds out why. */
public final class Orders {
    private static final Map<Integer, Long> PRICES = new HashMap<>();
    private static volatile long sink;

    public static void main(String[] args) throws InterruptedException {
        Thread refresher = new Thread(Orders::refreshForever, "refresher");
        refresher.setDaemon(true);
        refresher.start();
        for (int order = 0; order < 4000; order++) {
            handle(order);
        }
    }

    static void handle(int order) throws InterruptedException {
        sink += checksum(order) + priceOf(order % 100);
        Thread.sleep(1);
    }

    private static long checksum(long seed) {
        for (int i = 0; i < 100_000; i++) {
            seed = seed * 31 + (seed >>> 7);
        }
        return seed;
    }

    private static long priceOf(int article) {
        synchronized (PRICES) {
            return PRICES.getOrDefault(article, 0L);
        }
    }

    private static void refreshForever() {
        try {
            while (true) {
                Thread.sleep(250);
                synchronized (PRICES) {
                    PRICES.putAll(fetchPrices());
                }
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        }
    }

    /** Stands for a call of a remote service. */
    private static Map<Integer, Long> fetchPrices() throws InterruptedException {
        Thread.sleep(60);
        return new HashMap<>();
    }
}
