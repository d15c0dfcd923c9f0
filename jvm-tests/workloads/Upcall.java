import java.util.function.LongUnaryOperator;

/**
 * Calls Java code by way of the native library in the property {@code upcall}.
 * As a program it computes for the argument's milliseconds behind two such calls, on a thread named "upcall".
 */
@SuppressWarnings("restricted")
public final class Upcall {
    static {
        System.load(System.getProperty("upcall"));
    }

    static native long through(LongUnaryOperator callback, long argument);

    public static void main(String[] args) throws InterruptedException {
        Cpu.start("upcall", () -> Cpu.report("total", outer(Cpu.millis(args[0])))).join();
    }

    static long outer(long nanos) {
        return through(Upcall::middle, nanos);
    }

    static long middle(long nanos) {
        return through(Upcall::inner, nanos);
    }

    static long inner(long nanos) {
        return Cpu.burn(nanos);
    }
}
