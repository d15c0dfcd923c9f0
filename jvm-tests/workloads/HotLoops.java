import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/**
 * Loops whose machine code is known. Arguments: milliseconds of CPU time for each, then their names. The tests find
 * lines by the comments that end them, and keep the methods named {@code called...} from being inlined.
 */
public final class HotLoops {
    private static final int SIZE = 2048;
    private static final int[] LEFT = new int[SIZE];
    private static final int[] RIGHT = new int[SIZE];
    private static final int[] SUMS = new int[SIZE];
    /** Compiled code takes the target for a constant, so a new one invalidates that code. */
    private static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(long.class, 3L));
    private static final MethodHandle FACTOR = SITE.dynamicInvoker();

    private static Object kept;
    private static int[] table = RIGHT;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < SIZE; i++) {
            LEFT[i] = i * 7 % SIZE;
            RIGHT[i] = i + 3;
        }
        long nanos = Cpu.millis(args[0]);
        for (int index = 1; index < args.length; index++) {
            String name = args[index];
            if (name.equals("invalidate")) {
                SITE.setTarget(MethodHandles.constant(long.class, 5L + index));
            } else if (name.equals("collect")) {
                System.gc();
            } else if (name.equals("pause")) {
                Cpu.pause("paused");
            } else {
                // With -Xbatch, the method has its final code after these calls.
                for (int i = 0; i < 20_000; i++) {
                    calledStep(name, 16);
                }
                Cpu.report(name + index, Cpu.repeat(nanos, () -> calledBatch(name)));
            }
        }
    }

    static void calledBatch(String name) {
        for (int i = 0; i < 200; i++) {
            calledStep(name, SIZE);
        }
    }

    static void calledStep(String name, int count) {
        switch (name) {
            case "divide":
                Cpu.sink = calledDivide(Cpu.sink, count);
                break;
            case "add":
                calledAdd(LEFT, RIGHT, SUMS, count);
                break;
            case "gather":
                Cpu.sink = calledGather(LEFT, RIGHT, count);
                break;
            case "allocate":
                calledAllocate(count);
                break;
            case "scale":
                Cpu.sink = calledScale(Cpu.sink, count);
                break;
            default:
                Cpu.sink = calledCaller(Cpu.sink, count);
        }
    }

    /** Each division needs the result of the one before, so the processor cannot overlap them. */
    static long calledDivide(long x, int count) {
        for (int i = 0; i < count; i++) {
            x = (x | 1L << 62) / RIGHT[i]; // divides
        }
        return x;
    }

    static void calledAdd(int[] left, int[] right, int[] sums, int count) {
        for (int i = 0; i < count; i++) {
            sums[i] = left[i] + right[i]; // adds
        }
    }

    /** The index comes from memory, so its range check must stay. */
    static long calledGather(int[] indices, int[] values, int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += values[indices[i]];
        }
        return sum;
    }

    static void calledAllocate(int count) {
        for (int i = 0; i < count; i++) {
            kept = new long[4];
        }
    }

    static long calledScale(long x, int count) {
        try {
            long factor = (long) FACTOR.invokeExact();
            for (int i = 0; i < count; i++) {
                x = (x ^ x >>> 7) * factor + i;
            }
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
        return x;
    }

    static long calledCaller(long x, int count) {
        for (double left = count; left > 0; left--) {
            x = inlinedMix(x); // inlines
            x = calledLeaf(x); // calls
        }
        return x;
    }

    /** C2 may merge arithmetic into the caller's, but the range check has debug information of its own. */
    static long inlinedMix(long x) {
        return table[(int) (x * x * x >>> 56)] * x * x + 11; // mixes
    }

    static long calledLeaf(long x) {
        return x + 1;
    }
}
