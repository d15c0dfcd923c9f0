/** Starts and ends Java and native threads without a break, and pauses twice to be measured. */
public final class ThreadChurn {
    public static void main(String[] args) throws Exception {
        long library = Plugin.open(args[0]);
        churn(library, 100);
        Cpu.pause("warm");
        churn(library, 200);
        Cpu.pause("done");
    }

    private static void churn(long library, int rounds) throws InterruptedException {
        for (int round = 0; round < rounds; round++) {
            Thread[] threads = new Thread[10];
            for (int i = 0; i < threads.length; i++) {
                threads[i] = Cpu.start("churn", () -> Cpu.burn(Cpu.MILLISECOND / 10));
            }
            Plugin.call(library, "run_brief_threads", 1);
            for (Thread thread : threads) {
                thread.join();
            }
        }
    }
}
