/**
 * Virtual threads named "yielder-N" that do little but yield, under {@code even} or {@code odd} as N is.
 * Prints how long each round took.
 * Arguments: threads; yields of each thread in a round; rounds.
 */
public final class Yielders {
    public static void main(String[] args) throws InterruptedException {
        Thread[] threads = new Thread[Integer.parseInt(args[0])];
        int yields = Integer.parseInt(args[1]);
        for (int round = 1; round <= Integer.parseInt(args[2]); round++) {
            long start = System.nanoTime();
            for (int i = 0; i < threads.length; i++) {
                Runnable task = i % 2 == 0 ? () -> even(yields) : () -> odd(yields);
                threads[i] = Thread.ofVirtual().name("yielder-" + i).start(task);
            }
            for (Thread thread : threads) {
                thread.join();
            }
            Cpu.report("round" + round, System.nanoTime() - start);
        }
    }

    static void even(int yields) {
        keepYielding(yields);
    }

    static void odd(int yields) {
        keepYielding(yields);
    }

    static void keepYielding(int yields) {
        long sum = 0;
        for (int i = 0; i < yields; i++) {
            sum += Cpu.spin(20);
            Thread.yield();
        }
        Cpu.sink = sum;
    }
}
