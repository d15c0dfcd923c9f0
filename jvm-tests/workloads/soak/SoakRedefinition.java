import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.FutureTask;

/** Redefines {@link Payload} again and again while another thread runs it. It is its own Java agent. */
public final class SoakRedefinition {
    /** On a busy machine, endless redefinitions leave the other thread so little time that its round takes minutes. */
    private static final int MOST_TURNS = 100;

    private static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] args) throws Exception {
        String code = new String(Payload.classFile(), StandardCharsets.ISO_8859_1);
        Soak.repeat(() -> {
            FutureTask<Long> work = new FutureTask<>(SoakRedefinition::work);
            Cpu.start("payload", work::run);
            for (int turn = 0; turn < MOST_TURNS && !work.isDone(); turn++) {
                redefine(code, turn % 2 == 0 ? "other version" : "first version");
                // Some versions live long enough to be compiled.
                Thread.sleep(turn % 4 == 0 ? 30 : 2);
            }
            System.gc();
            return work.get();
        });
    }

    private static void redefine(String code, String version) throws Exception {
        byte[] changed = code.replace("first version", version).getBytes(StandardCharsets.ISO_8859_1);
        instrumentation.redefineClasses(new ClassDefinition(Payload.class, changed));
        if (!Payload.version().equals(version)) {
            throw new IllegalStateException("Payload was not redefined");
        }
    }

    private static long work() {
        long digest = 0;
        for (int i = 0; i < 100_000; i++) {
            digest = new Payload().applyAsLong(digest + i);
        }
        return digest;
    }
}
