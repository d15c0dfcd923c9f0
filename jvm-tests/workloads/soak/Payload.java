import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/** The hot code that the soak loads, unloads and redefines. */
public final class Payload implements LongUnaryOperator {
    static byte[] classFile() throws IOException, URISyntaxException {
        return Files.readAllBytes(Paths.get(Payload.class.getResource("Payload.class").toURI()));
    }

    static String version() {
        return "first version";
    }

    @Override
    public long applyAsLong(long x) {
        return descend(x, 8);
    }

    private static long descend(long x, int depth) {
        if (depth > 0) {
            return descend(step(x), depth - 1) + depth;
        }
        for (int i = 0; i < 200; i++) {
            x = step(x + i);
        }
        return x;
    }

    /** Its rare branch comes as a surprise to compiled code. */
    private static long step(long x) {
        return (x & 0x3FFFF) == 0 ? Long.toString(x).hashCode() : (x ^ x >>> 29) * 0x5DEECE66DL + 11;
    }
}
