import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;

/** A service that goes wrong on command. Each line of standard input names a step, and "done" follows it. */
public final class Incidents {
    private static final List<Object> KEPT = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        BufferedReader steps = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        Cpu.burn(Cpu.MILLISECOND);
        System.out.println("ready");
        for (String step = steps.readLine(); step != null; step = steps.readLine()) {
            run(step);
            System.out.println("done");
        }
    }

    private static void run(String step) throws Exception {
        switch (step) {
            case "quick":
                Cpu.report("burned", prepare());
                handle(0);
                Thread.sleep(1000);
                break;
            case "slow":
                handle(500);
                break;
            case "garbage":
                collectAround(false);
                break;
            case "leak":
                collectAround(true);
                break;
            case "classes":
                fillMetaspace();
                break;
            default:
                throw new IllegalArgumentException(step);
        }
    }

    static long prepare() {
        return Cpu.burn(100 * Cpu.MILLISECOND);
    }

    static void handle(long millis) throws InterruptedException {
        Thread.sleep(millis);
    }

    /** Allocates 24 MiB, and then collects garbage for a second. */
    private static void collectAround(boolean keeps) throws InterruptedException {
        for (int i = 0; i < 24 * 16; i++) {
            KEPT.add(new byte[64 * 1024]);
            if (!keeps) {
                KEPT.clear();
            }
        }
        for (int i = 0; i < 5; i++) {
            System.gc();
            Thread.sleep(200);
        }
    }

    private static void fillMetaspace() {
        try {
            while (true) {
                ClassLoader loader = new ClassLoader() {};
                KEPT.add(Proxy.newProxyInstance(loader, new Class<?>[] {Runnable.class}, (proxy, method, arguments) -> null));
            }
        } catch (OutOfMemoryError error) {
            KEPT.clear();
            System.gc();
        }
    }
}
