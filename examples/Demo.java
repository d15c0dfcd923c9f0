import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;

/** Three seconds of mixed work to profile: Java code, JVM stubs, garbage collection and system calls. */
public class Demo {
    private static final Random RANDOM = new Random(1);

    public static void main(String[] args) throws IOException {
        Path file = Files.createTempFile("demo", null);
        long checksum = 0;
        for (long start = System.nanoTime(); System.nanoTime() - start < 3_000_000_000L; ) {
            checksum += countPrimes(200_000) + median(100_000) + distinctWords(50_000) + power(100_000) + copyThrough(file);
        }
        Files.delete(file);
        System.out.println("Demo finished with checksum " + checksum);
    }

    private static int countPrimes(int limit) {
        int count = 0;
        for (int n = 2; n < limit; n++) {
            count += isPrime(n) ? 1 : 0;
        }
        return count;
    }

    private static boolean isPrime(int n) {
        for (int divisor = 2; divisor * divisor <= n; divisor++) {
            if (n % divisor == 0) {
                return false;
            }
        }
        return true;
    }

    private static int median(int count) {
        int[] values = RANDOM.ints(count).toArray();
        Arrays.sort(values);
        return values[count / 2];
    }

    private static int distinctWords(int count) {
        Map<String, Integer> seen = new HashMap<>();
        for (int i = 0; i < count; i++) {
            seen.merge(Integer.toString(RANDOM.nextInt(count), 36), 1, Integer::sum);
        }
        return seen.size();
    }

    private static int power(int exponent) {
        return BigInteger.valueOf(3).pow(exponent).bitCount();
    }

    private static int copyThrough(Path file) throws IOException {
        Files.write(file, new byte[2 << 20]);
        return Files.readAllBytes(file).length;
    }
}
