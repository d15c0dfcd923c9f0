/** Methods whose way through the compilers is forced. Flags are to exclude one and to keep another from being inlined. */
public class History {
    static volatile long sink;

    static final class Pair {
        int first;
        int second;
    }

    static int excluded(int seed) {
        for (int i = 0; i < 200; i++) seed = seed * 31 + i;
        return seed;
    }

    static int inner(int x) {
        return Integer.bitCount(x) + x;
    }

    static int outer(int x) {
        return inner(x) * 3;
    }

    static int refused(int x) {
        return x ^ 5;
    }

    static int caller(int x) {
        Pair pair = new Pair();
        synchronized (pair) {
            pair.first = outer(x);
        }
        pair.second = refused(x);
        for (int i = 0; i < 2000; i++) pair.first = pair.first * 31 + i;
        return pair.first + pair.second;
    }

    static int surprised(int x) {
        if (x < 0) return -x;
        return x + 1;
    }

    static int größe(int x) {
        return x * x + 7;
    }

    /** With an argument, it waits for a line before and after its work. */
    public static void main(String[] args) throws Exception {
        if (args.length > 0) Cpu.pause("ready");
        for (int i = 0; i < 100_000; i++) sink += excluded(i) + caller(i) + surprised(i) + größe(i);
        Thread.sleep(300);
        sink += surprised(-1);
        if (args.length > 0) Cpu.pause("done");
    }
}
