import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.LongSupplier;
import java.util.zip.CRC32;
import java.util.zip.DataFormatException;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * The kinds of code whose stacks are hard to walk, in phases that each run on a thread named after them.
 * Arguments: milliseconds of CPU time for a phase, then the phases to run (default: all).
 */
public final class Kinds {
    private static final LongSupplier[] SUPPLIERS = {() -> 1, () -> 2, () -> 3, () -> 4};
    private static final Coin[] COINS = {new Penny(), new Nickel(), new Dime(), new Quarter()};
    private static final byte[] BYTES = new byte[16_384];
    private static final long[] LONGS = new long[8192];
    private static final Object[] OBJECTS = new Object[1024];
    private static final Object[] MORE_OBJECTS = new Object[1024];
    private static final CharSequence[] TEXTS = new CharSequence[1024];

    public static void main(String[] args) throws Exception {
        Map<String, Cpu.Step> phases = phases();
        List<String> chosen = Arrays.asList(args).subList(1, args.length);
        if (!phases.keySet().containsAll(chosen)) {
            throw new IllegalArgumentException("the phases are " + phases.keySet());
        }
        Random random = new Random(1);
        for (int i = 0; i < BYTES.length; i++) {
            BYTES[i] = (byte) ('a' + random.nextInt(8));
        }
        Arrays.setAll(OBJECTS, i -> i % 2 == 0 ? "text" : new StringBuilder());

        long nanos = Cpu.millis(args[0]);
        for (String name : chosen.isEmpty() ? phases.keySet() : chosen) {
            Cpu.start(name, () -> Cpu.report(name, Cpu.repeat(nanos, phases.get(name)))).join();
        }
    }

    private static Map<String, Cpu.Step> phases() throws Exception {
        Method[] methods = {target("plus"), target("minus"), target("times")};
        MethodHandle[] handles = handles();
        MessageDigest digest = MessageDigest.getInstance("SHA-256");

        Map<String, Cpu.Step> phases = new LinkedHashMap<>();
        phases.put("interface", times(40, Kinds::callInterface));
        phases.put("virtual", times(40, Kinds::callVirtual));
        phases.put("arraycopy", times(40, Kinds::copyPrimitives));
        phases.put("objectcopy", times(40, Kinds::copyObjects));
        phases.put("checkcast", times(40, Kinds::copyWithCasts));
        phases.put("crc32", times(200, Kinds::checksum));
        phases.put("sha256", times(40, () -> hash(digest)));
        phases.put("math", times(40, Kinds::calculate));
        phases.put("exceptions", times(100, Kinds::catchExceptions));
        phases.put("reflection", times(40, () -> reflect(methods)));
        phases.put("handles", times(40, () -> invokeHandles(handles)));
        phases.put("zip", Kinds::compress);
        return phases;
    }

    /** Makes a step long beside the reading of the clock that follows it. */
    private static Cpu.Step times(int count, Cpu.Step step) {
        return () -> {
            for (int i = 0; i < count; i++) {
                step.run();
            }
        };
    }

    static void callInterface() {
        long sum = 0;
        for (int i = 0; i < 2000; i++) {
            sum += SUPPLIERS[i & 3].getAsLong();
        }
        Cpu.sink = sum;
    }

    static void callVirtual() {
        long sum = 0;
        for (int i = 0; i < 2000; i++) {
            sum += COINS[i & 3].cents();
        }
        Cpu.sink = sum;
    }

    static void copyPrimitives() {
        for (int i = 1; i < 10; i++) {
            System.arraycopy(LONGS, 4096, LONGS, 0, 4096 - i);
            System.arraycopy(LONGS, 0, LONGS, i, 2048);
            System.arraycopy(BYTES, 0, BYTES, 8192, 8192 - i);
        }
    }

    static void copyObjects() {
        for (int i = 0; i < 20; i++) {
            System.arraycopy(OBJECTS, 0, MORE_OBJECTS, 0, OBJECTS.length - i);
        }
    }

    static void copyWithCasts() {
        for (int i = 0; i < 4; i++) {
            System.arraycopy(OBJECTS, 0, TEXTS, 0, OBJECTS.length - i);
        }
    }

    static void checksum() {
        CRC32 crc = new CRC32();
        crc.update(BYTES, 0, BYTES.length);
        Cpu.sink = crc.getValue();
    }

    static void hash(MessageDigest digest) {
        digest.update(BYTES, 0, 2048);
        Cpu.sink = digest.digest()[0];
    }

    static void calculate() {
        double sum = 0;
        for (int i = 1; i < 100; i++) {
            double x = i * 0.37;
            sum += Math.pow(x, 1.7) + Math.sin(x) + Math.log(x) + Math.exp(-x);
        }
        Cpu.sink = (long) sum;
    }

    static void catchExceptions() {
        for (int depth = 4; depth < 8; depth++) {
            try {
                Cpu.sink = throwFrom(depth, depth == 4);
            } catch (Thrown expected) {
                Cpu.sink = depth;
            }
        }
    }

    /** Recursion keeps the JIT compilers from turning the throw into a jump. */
    static long throwFrom(int depth, boolean withTrace) {
        if (depth == 0) {
            throw new Thrown(withTrace);
        }
        return depth == 3 ? rethrowFrom(depth - 1, withTrace) : throwFrom(depth - 1, withTrace) + 1;
    }

    static long rethrowFrom(int depth, boolean withTrace) {
        try {
            return throwFrom(depth, withTrace);
        } finally {
            Cpu.sink = depth;
        }
    }

    static void reflect(Method[] methods) throws ReflectiveOperationException {
        long x = 1;
        for (int i = 0; i < 300; i++) {
            x = (Long) methods[i % methods.length].invoke(null, x, 3L);
        }
        Cpu.sink = x;
    }

    static void invokeHandles(MethodHandle[] handles) {
        long x = 1;
        try {
            for (int i = 0; i < 500; i++) {
                x = (long) handles[i % handles.length].invokeExact(x);
            }
        } catch (Throwable failure) {
            throw new AssertionError(failure);
        }
        Cpu.sink = x;
    }

    /** Handles that end in a static, a virtual and an interface call, behind several kinds of adapter. */
    private static MethodHandle[] handles() throws ReflectiveOperationException {
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodType getter = MethodType.methodType(long.class);
        MethodHandle plus = MethodHandles.insertArguments(lookup.unreflect(target("plus")), 1, 5L);
        MethodHandle times = MethodHandles.insertArguments(lookup.unreflect(target("times")), 0, 3L);
        MethodHandle cents = lookup.findVirtual(Coin.class, "cents", getter).bindTo(COINS[1]);
        MethodHandle supply = lookup.findVirtual(LongSupplier.class, "getAsLong", getter).bindTo(SUPPLIERS[2]);
        return new MethodHandle[] {
            plus,
            MethodHandles.filterReturnValue(plus, times),
            MethodHandles.dropArguments(cents, 0, long.class),
            MethodHandles.dropArguments(supply, 0, long.class),
            times.asType(MethodType.genericMethodType(1)).asType(times.type()),
        };
    }

    private static Method target(String name) throws NoSuchMethodException {
        return Kinds.class.getMethod(name, long.class, long.class);
    }

    public static long plus(long a, long b) {
        return a + b;
    }

    public static long minus(long a, long b) {
        return a - b;
    }

    public static long times(long a, long b) {
        return a * b;
    }

    static void compress() throws DataFormatException {
        byte[] packed = new byte[BYTES.length];
        Deflater deflater = new Deflater();
        deflater.setInput(BYTES);
        deflater.finish();
        Inflater inflater = new Inflater();
        inflater.setInput(packed, 0, deflater.deflate(packed));
        Cpu.sink = inflater.inflate(new byte[BYTES.length]);
        deflater.end();
        inflater.end();
    }

    static final class Thrown extends RuntimeException {
        private static final long serialVersionUID = 1;

        Thrown(boolean withTrace) {
            super(null, null, false, withTrace);
        }
    }

    abstract static class Coin {
        abstract long cents();
    }

    static final class Penny extends Coin {
        @Override
        long cents() {
            return 1;
        }
    }

    static final class Nickel extends Coin {
        @Override
        long cents() {
            return 5;
        }
    }

    static final class Dime extends Coin {
        @Override
        long cents() {
            return 10;
        }
    }

    static final class Quarter extends Coin {
        @Override
        long cents() {
            return 25;
        }
    }
}
