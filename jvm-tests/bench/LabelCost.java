import jvmprof.Labels;
import jvmprof.Span;

/** Prints the picoseconds that a scope with two labels takes, and that a span takes, once they are compiled. */
@SuppressWarnings("try")
public final class LabelCost {
    private static final int SCOPES = 2_000_000;
    private static final String[] TRACES = {"4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c"};
    private static volatile int sink;

    public static void main(String[] args) {
        report("labels", LabelCost::label);
        report("span", LabelCost::span);
    }

    private static void report(String name, Runnable scopes) {
        long nanos = 0;
        for (int round = 0; round < 5; round++) {
            long start = System.nanoTime();
            scopes.run();
            nanos = System.nanoTime() - start;
        }
        System.out.println(name + "=" + nanos * 1000 / SCOPES);
    }

    private static void label() {
        for (int i = 0; i < SCOPES; i++) {
            try (Labels labels = Labels.set("endpoint", "/orders", "trace", TRACES[i & 1])) {
                if (sink != 0) {
                    return;
                }
            }
        }
    }

    private static void span() {
        for (int i = 0; i < SCOPES; i++) {
            try (Span span = Span.open("checkout", TRACES[i & 1])) {
                if (sink != 0) {
                    return;
                }
            }
        }
    }
}
