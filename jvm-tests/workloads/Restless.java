import java.lang.management.ManagementFactory;

/**
 * Does something over and over that a profiler could trip on. One line of standard input sets it going, and the
 * next lets it rest. The first argument says what, and the others are libraries.
 */
public final class Restless {
    private static volatile boolean resting;
    private static int round;

    public static void main(String[] args) throws Exception {
        Cpu.Step step = prepare(args);
        System.out.println("ready");
        while (System.in.read() >= 0) {
            resting = false;
            Thread thread = Cpu.start("restless", () -> {
                step.run();
                System.out.println("going");
                while (!resting) {
                    step.run();
                }
            });
            Cpu.sink = System.in.read();
            resting = true;
            thread.join();
            System.out.println("resting");
        }
        Cpu.report("unloaded", ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }

    private static Cpu.Step prepare(String[] args) {
        if (args[0].equals("classes")) {
            return Restless::classes;
        }
        long library = Plugin.open(args[1]);
        switch (args[0]) {
            case "libraries":
                return () -> libraries(library, args[2 + round++ % (args.length - 2)]);
            case "threads":
                return () -> threads(library);
            case "signal":
                return () -> Plugin.call(library, "take_signal", Long.parseLong(args[2]));
            default:
                for (int i = 2; i < args.length; i++) {
                    Plugin.open(args[i]);
                }
                return () -> collections(library);
        }
    }

    static void classes() throws Exception {
        for (int i = 0; i < 2; i++) {
            Throwaway.run("Hot" + round++, "hot", 25 * Cpu.MILLISECOND);
        }
        System.gc();
    }

    static void libraries(long staying, String passing) {
        long library = Plugin.open(passing);
        Plugin.call(library, "public_work", Cpu.MILLISECOND / 4);
        Plugin.close(library);
        stay(staying);
    }

    static void stay(long library) {
        Plugin.call(library, "public_work", Cpu.MILLISECOND);
    }

    static void threads(long library) throws InterruptedException {
        Thread[] threads = new Thread[4];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = Cpu.start("brief", () -> Cpu.burn(Cpu.MILLISECOND / 2));
        }
        Plugin.call(library, "run_brief_threads", 1);
        for (Thread thread : threads) {
            thread.join();
        }
    }

    static void collections(long watcher) {
        System.gc();
        Plugin.call(watcher, "count_collection", 0);
    }
}
