import java.util.function.LongUnaryOperator;

/** The class that {@link Throwaway} makes copies of. */
public final class Template implements LongUnaryOperator {
    @Override
    public long applyAsLong(long nanos) {
        return templateMethod(nanos);
    }

    static long templateMethod(long nanos) {
        return Cpu.burn(nanos);
    }
}
