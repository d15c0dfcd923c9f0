/**
 * Calls a tiny method from two depths in turn, so that the slot for its caller's frame pointer holds a wrong value until
 * its prologue has stored the right one. The test compiles only that method. Argument: milliseconds of CPU time.
 */
public final class Prologues {
    public static void main(String[] args) throws Exception {
        Cpu.report("total", Cpu.repeat(Cpu.millis(args[0]), Prologues::drive));
    }

    static void drive() {
        long x = Cpu.sink;
        for (int i = 0; i < 3000; i++) {
            x = deeper(tiny(x + i));
        }
        Cpu.sink = x;
    }

    static long deeper(long x) {
        long a = x;
        long b = x;
        long c = x;
        long d = x;
        return tiny(a + b + c + d + x);
    }

    static long tiny(long x) {
        return (x ^ x >>> 29) * 0x5DEECE66DL + 11;
    }
}
