/** A worker that takes the name of each job, as many pools do. Jobs take 5 ms, and the first has the worker's own name. */
public final class Renaming {
    public static void main(String[] args) throws Exception {
        Cpu.start("worker", () -> {
            unnamed();
            for (int job = 0; job < 60; job++) {
                Thread.currentThread().setName("import-" + job);
                importJob();
                Thread.currentThread().setName("export-" + job);
                exportJob();
            }
            Thread.currentThread().setName("worker");
        }).join();
    }

    static void unnamed() throws Exception {
        work();
    }

    static void importJob() throws Exception {
        work();
    }

    static void exportJob() throws Exception {
        work();
    }

    static void work() throws Exception {
        Cpu.burn(5 * Cpu.MILLISECOND);
    }
}
