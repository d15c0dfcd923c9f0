import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.function.LongUnaryOperator;

/**
 * Calls of every sort between small methods, on a thread named "graph". Its bytecode is the truth about
 * who calls whom. The test keeps the methods named {@code called...} from being inlined.
 * Argument: milliseconds of CPU time.
 */
public final class CallGraph {
    private static final Node[] NODES = {new Red(), new Green(), new Blue(), new Grey()};
    private static final Callback CALLBACK = new Callback();
    /** Compiled code takes the target for a constant, so a new one deoptimises its frames. */
    private static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(long.class, 1L));
    private static final MethodHandle CONSTANT = SITE.dynamicInvoker();
    private static final int TURNS_BETWEEN_DEOPTIMISATIONS = 150;

    private static long turns;

    public static void main(String[] args) throws Exception {
        long nanos = Cpu.millis(args[0]);
        Cpu.start("graph", () -> Cpu.report("total", drive(nanos))).join();
    }

    /** Runs once, so only on-stack replacement gets it compiled. */
    static long drive(long nanos) {
        long start = Cpu.now();
        long x = 1;
        while (Cpu.now() - start < nanos) {
            for (int i = 0; i < 3000; i++) {
                x = inlinedMix(x + i);
            }
            x = calledTurn(x);
        }
        Cpu.sink = x;
        return Cpu.now() - start;
    }

    static long calledTurn(long x) {
        for (int i = 0; i < 100; i++) {
            x = calledFirst(x);
            x = inlinedOuter(x);
            x = calledDispatch(x);
            x = calledEven(x, i & 15);
            x = calledWide(x, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, NODES);
            x = calledLocked(x);
        }
        for (int i = 0; i < 20; i++) {
            x = Upcall.through(CALLBACK, x);
            x = calledFragile(x, 12, false);
        }
        return calledFragile(x, 100, ++turns % TURNS_BETWEEN_DEOPTIMISATIONS == 0);
    }

    static long inlinedMix(long x) {
        return (x ^ x >>> 29) * 0x5DEECE66DL + 11;
    }

    static long calledFirst(long x) {
        return calledSecond(x + 1) + calledThird(x);
    }

    static long calledSecond(long x) {
        return calledSecondLeaf(x) ^ calledSecondLeaf(x + 2);
    }

    static long calledSecondLeaf(long x) {
        return x + 1;
    }

    static long calledThird(long x) {
        return calledThirdLeaf(x) * 3;
    }

    static long calledThirdLeaf(long x) {
        return x * x + 7;
    }

    static long inlinedOuter(long x) {
        return inlinedMiddle(x) + inlinedMiddle(x >>> 3);
    }

    static long inlinedMiddle(long x) {
        return inlinedInner(x * 5) + 1;
    }

    static long inlinedInner(long x) {
        return calledFromInlined(x * x) * x;
    }

    static long calledFromInlined(long x) {
        return x ^ x << 7;
    }

    static long calledDispatch(long x) {
        for (Node node : NODES) {
            x = node.visit(x);
            x = ((Weighed) node).weigh(x);
        }
        return x;
    }

    static long calledEven(long x, int depth) {
        return depth == 0 ? x : inlinedOdd(x + 1, depth - 1) + 1;
    }

    static long inlinedOdd(long x, int depth) {
        return depth == 0 ? x : calledEven(x * 3, depth - 1) + 2;
    }

    /** Has more arguments of each sort than there are registers for. */
    static long calledWide(long x, int a, long b, int c, long d, int e, long f, int g, long h, int i,
            double p, double q, double r, double s, double t, double u, double v, double w, double y, Object o) {
        return calledWider(x + a, b + c, d + e, f + g, h + i, x, b, d, f, h, o) + (long) (p + q + r + s + t + u + v + w + y);
    }

    static long calledWider(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, Object o) {
        return calledWideLeaf(a + b + c + d + e) + f + g + h + i + j + (o == null ? 1 : 0);
    }

    static long calledWideLeaf(long x) {
        return x - 9;
    }

    static synchronized long calledLocked(long x) {
        synchronized (NODES) {
            return inlinedLocked(x) + 1;
        }
    }

    static synchronized long inlinedLocked(long x) {
        return calledUnderLock(x);
    }

    static long calledUnderLock(long x) {
        return x * 17;
    }

    static long calledBack(long x) {
        for (int i = 0; i < 50; i++) {
            x = x * x + i;
        }
        return x;
    }

    static long calledFragile(long x, int depth, boolean invalidate) {
        try {
            long below = depth == 0 ? calledBottom(x, invalidate) : inlinedFragile(x, depth - 1, invalidate);
            return below + (long) CONSTANT.invokeExact();
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
    }

    static long inlinedFragile(long x, int depth, boolean invalidate) {
        return calledFragile(x + 1, depth, invalidate);
    }

    /** May compute for a while on top of frames that wait to be deoptimised. */
    static long calledBottom(long x, boolean invalidate) {
        if (invalidate) {
            SITE.setTarget(MethodHandles.constant(long.class, turns));
            for (int i = 0; i < 300_000; i++) {
                x = x * x + i;
            }
        }
        return x;
    }

    static long calledByRed(long x) {
        return x + 3;
    }

    static long calledByGreen(long x) {
        return x * 7;
    }

    static long inlinedByBlue(long x) {
        return x ^ x >>> 11;
    }

    interface Weighed {
        long weigh(long x);
    }

    abstract static class Node {
        abstract long visit(long x);
    }

    static final class Red extends Node implements Weighed {
        @Override
        long visit(long x) {
            return calledByRed(x) + 1;
        }

        @Override
        public long weigh(long x) {
            return x + 1;
        }
    }

    static final class Green extends Node implements Weighed {
        @Override
        long visit(long x) {
            return x - 2;
        }

        @Override
        public long weigh(long x) {
            return calledByGreen(x) + 2;
        }
    }

    static final class Blue extends Node implements Weighed {
        @Override
        long visit(long x) {
            return inlinedByBlue(x);
        }

        @Override
        public long weigh(long x) {
            return x * 3;
        }
    }

    static final class Grey extends Node implements Weighed {
        @Override
        long visit(long x) {
            return x;
        }

        @Override
        public long weigh(long x) {
            return x;
        }
    }

    static final class Callback implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            return calledBack(x);
        }
    }
}
