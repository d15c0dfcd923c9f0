import java.nio.file.Paths;
import java.util.LinkedHashMap;
import java.util.Map;
import jvmprof.Labels;
import jvmprof.Profiler;

/** Profiles itself, with the library that its argument names or else the API carries, and uses labels in careless ways. */
@SuppressWarnings("try")
public final class Control {
    public static void main(String[] args) throws Exception {
        Cpu.burn(Cpu.MILLISECOND);
        System.out.println("loaded " + Profiler.isLoaded());
        attempt(Profiler::stop);
        if (args.length > 0) {
            attempt(Profiler::load);
            Profiler.load(Paths.get(args[0]));
        } else {
            Profiler.load();
        }
        attempt(() -> Profiler.start("intervall=1ms"));

        Labels before = Labels.set("opened", "before", null, "nothing");
        Profiler.start("interval=1ms,file=out.jfr");
        attempt(() -> Profiler.start(""));
        Cpu.report("first", first());
        Profiler.dump(Paths.get("50%p, so far.collapsed"));
        System.out.print(Profiler.execute("status"));

        Map<String, String> many = new LinkedHashMap<>();
        for (int i = 0; i < 9; i++) {
            many.put("k" + i, new String(new char[1000]).replace('\0', 'x'));
        }
        Labels inner = Labels.set(many);
        before.close();
        Cpu.report("second", second());
        Cpu.start("helper", () -> {
            inner.close();
            try (Labels copy = before.copyHere()) {
                Cpu.report("helped", helped());
            }
        }).join();
        Cpu.report("third", third());
        Profiler.stop();
    }

    static void attempt(Runnable command) {
        try {
            command.run();
        } catch (RuntimeException refusal) {
            System.out.println(refusal);
        }
    }

    static long first() {
        return Cpu.burn(60 * Cpu.MILLISECOND);
    }

    static long second() {
        return Cpu.burn(60 * Cpu.MILLISECOND);
    }

    static long helped() {
        return Cpu.burn(60 * Cpu.MILLISECOND);
    }

    static long third() {
        return Cpu.burn(60 * Cpu.MILLISECOND);
    }
}
