import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Map;
import java.util.TreeMap;

/**
 * Usage: MixedWork MILLIS. Spends that long in Java code, the garbage collector and the kernel, so that a
 * profiler has every kind of frame to name. It is small, so that the JIT compilers' memory varies little.
 * It then prints its anonymous resident memory.
 */
public class MixedWork {
    public static void main(String[] args) throws IOException {
        long nanos = Long.parseLong(args[0]) * 1_000_000;
        Map<Integer, byte[]> live = new TreeMap<>();
        int key = 0;
        try (InputStream zeros = new FileInputStream("/dev/zero")) {
            for (long start = System.nanoTime(); System.nanoTime() - start < nanos; ) {
                byte[] block = new byte[1024];
                key = (key + zeros.read(block)) % 10_007;
                live.put(key, block);
            }
        }
        System.out.println(live.size());
        for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
            if (line.startsWith("RssAnon:")) {
                System.out.println("anonymous_kib=" + line.substring(8, line.length() - 2).trim());
            }
        }
    }
}
