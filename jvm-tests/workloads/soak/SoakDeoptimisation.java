import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.util.concurrent.FutureTask;

/**
 * Deoptimises the deep stacks of two threads as fast as they are compiled again. Their frames hold locks
 * and objects that escape analysis has removed.
 */
public final class SoakDeoptimisation {
    /** Compiled code takes the target for a constant, so a new one deoptimises its frames. */
    private static final MutableCallSite SITE = new MutableCallSite(seven());
    private static final MethodHandle SEVEN = SITE.dynamicInvoker();

    public static void main(String[] args) throws Exception {
        Soak.repeat(() -> {
            FutureTask<Long> other = new FutureTask<>(() -> work(false));
            Cpu.start("bystander", other::run);
            return Soak.mix(work(true), other.get() + 1);
        });
    }

    private static MethodHandle seven() {
        return MethodHandles.constant(long.class, 7L);
    }

    private static long work(boolean invalidates) {
        long digest = 0;
        for (int i = 1; i <= 12_000; i++) {
            digest = descend(digest + i, 60, invalidates && i % 1000 == 0);
        }
        return digest;
    }

    private static long descend(long x, int depth, boolean invalidate) {
        if (depth == 0) {
            if (invalidate) {
                SITE.setTarget(seven());
            }
            return x;
        }
        long[] pair = {x, depth};
        synchronized (pair) {
            try {
                return Soak.mix(step(x, depth, invalidate) + (long) SEVEN.invokeExact(), pair[0] + pair[1]);
            } catch (Throwable failure) {
                throw new AssertionError(failure);
            }
        }
    }

    private static long step(long x, int depth, boolean invalidate) {
        return descend(x * 3 + 1, depth - 1, invalidate);
    }
}
