import java.util.concurrent.ThreadLocalRandom;
import jvmprof.Labels;

/** A service that keeps making new threads, stacks and labels, at a tenth of a core, until standard input is closed. */
@SuppressWarnings("try")
public final class AlwaysOn {
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Cpu.start("acceptor", () -> {
            for (long request = 0; ; request++) {
                String id = Long.toString(request);
                Cpu.start("request-" + id, () -> serve(id)).join();
            }
        });
        Cpu.pause("ready");
    }

    static void serve(String id) throws InterruptedException {
        try (Labels labels = Labels.set("trace", id)) {
            left(ThreadLocalRandom.current().nextInt() | 1 << 31);
        }
    }

    static void left(int path) throws InterruptedException {
        if (path == 0) {
            Cpu.burn(2 * Cpu.MILLISECOND);
            sink = new byte[100_000];
            Thread.sleep(18);
        } else if (path % 2 == 0) {
            left(path >>> 1);
        } else {
            right(path >>> 1);
        }
    }

    static void right(int path) throws InterruptedException {
        left(path);
    }
}
