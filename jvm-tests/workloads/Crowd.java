import java.io.FileInputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** Parks as many threads as the first argument says, opens as many files as the second, then computes. */
public final class Crowd {
    public static void main(String[] args) throws Exception {
        int threads = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(threads);
        for (int i = 0; i < threads; i++) {
            Cpu.start("idle", () -> {
                started.countDown();
                Thread.sleep(Long.MAX_VALUE);
            });
        }
        started.await();
        Cpu.pause("parked");

        List<FileInputStream> files = new ArrayList<>();
        while (files.size() < Integer.parseInt(args[1])) {
            files.add(new FileInputStream("/dev/null"));
        }
        Cpu.start("busy", () -> Cpu.report("total", Cpu.burn(500 * Cpu.MILLISECOND))).join();
        Cpu.report("files", files.size());
    }
}
