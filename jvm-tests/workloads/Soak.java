import java.io.IOException;
import java.util.concurrent.Callable;

/** What the programs of the soak share. Each repeats a round of work whose result is always the same. */
public final class Soak {
    private Soak() {}

    /** Runs rounds until standard input ends, at least one. Prints the first result, and any that differs. */
    public static void repeat(Callable<Long> round) throws Exception {
        Thread reader = Cpu.start("input", Soak::readToTheEnd);
        System.out.println("ready");
        long first = round.call();
        Cpu.report("result", first);
        while (reader.isAlive()) {
            long result = round.call();
            if (result != first) {
                Cpu.report("result", result);
            }
        }
    }

    private static void readToTheEnd() throws IOException {
        while (System.in.read() >= 0) {
            Cpu.sink++;
        }
    }

    /** Folds a value into a digest. */
    public static long mix(long digest, long value) {
        long x = (digest ^ value) * 0x9E3779B97F4A7C15L;
        return x ^ x >>> 31;
    }
}
