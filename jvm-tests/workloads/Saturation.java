import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.atomic.AtomicLong;

/** Has one thread for each processor compute for the given milliseconds of CPU time, all at once. */
public final class Saturation {
    public static void main(String[] args) throws Exception {
        int processors = Runtime.getRuntime().availableProcessors();
        long each = Cpu.millis(args[0]);
        CyclicBarrier start = new CyclicBarrier(processors);
        AtomicLong total = new AtomicLong();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < processors; i++) {
            threads.add(Cpu.start("busy", () -> {
                start.await();
                total.addAndGet(Cpu.burn(each));
            }));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        Cpu.report("processors", processors);
        Cpu.report("total", total.get());
    }
}
