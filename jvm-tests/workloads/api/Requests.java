import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import jvmprof.Labels;

/**
 * Four threads, "platform" or "virtual" ones, serve as many requests each as the second argument says, once for
 * each line of standard input. The method that a thread is in tells which labels it must have.
 */
@SuppressWarnings("try")
public final class Requests {
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Labels.set("early", "true").close();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            List<Thread> threads = new ArrayList<>();
            for (int i = 0; i < 4; i++) {
                String prefix = i + "-";
                threads.add(start(args[0].equals("virtual"), () -> serve(prefix, Integer.parseInt(args[1]))));
            }
            for (Thread thread : threads) {
                thread.join();
            }
            Cpu.report("burned", 0);
        }
    }

    static Thread start(boolean isVirtual, Runnable work) throws ReflectiveOperationException {
        return isVirtual
                ? (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work)
                : Cpu.start("server", work::run);
    }

    static void serve(String prefix, int requests) {
        for (int request = 0; request < requests; request++) {
            try (Labels outer = Labels.set("endpoint", "/orders", "trace", prefix + request)) {
                try (Labels inner = Labels.set(Collections.singletonMap("endpoint", "/users;</b>\n\ud83d\ude00"))) {
                    users();
                }
                orders();
            }
            unlabelled();
        }
    }

    static void orders() {
        work();
    }

    static void users() {
        work();
    }

    static void unlabelled() {
        work();
    }

    static void work() {
        Cpu.sink = Cpu.spin(50_000);
        sink = new byte[8192];
        try {
            Thread.sleep(0, 100_000);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }
}
