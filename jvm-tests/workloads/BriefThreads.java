import java.util.concurrent.atomic.AtomicLong;

/** Runs 1,000 threads of 2 ms each. */
public final class BriefThreads {
    public static void main(String[] args) throws Exception {
        AtomicLong total = new AtomicLong();
        for (int i = 0; i < 1000; i++) {
            Cpu.start("brief-" + i, () -> total.addAndGet(Cpu.burn(2 * Cpu.MILLISECOND))).join();
        }
        Cpu.report("total", total.get());
    }
}
