import java.util.concurrent.atomic.AtomicInteger;

/** Each of ten threads reads through a null pointer, which HotSpot handles only in a thread that it knows. */
public final class FaultingThreads {
    private static volatile long[] missing;

    public static void main(String[] args) throws Exception {
        AtomicInteger caught = new AtomicInteger();
        for (int i = 0; i < 10; i++) {
            Cpu.start("faulting", () -> {
                try {
                    Cpu.sink = missing.length;
                } catch (NullPointerException expected) {
                    caught.incrementAndGet();
                }
            }).join();
        }
        Cpu.report("caught", caught.get());
    }
}
