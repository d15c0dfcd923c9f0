import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.zip.Inflater;

/**
 * Leaks native memory in four ways, beside far larger traffic that another thread frees. Arguments: the library of
 * allocators.cpp, and the number of rounds.
 */
public final class NativeLeaks {
    private static final int BLOCK = 10 * 1024;
    private static final int TRAFFIC_PER_ROUND = 20;

    private final List<Object> retained = new ArrayList<>();
    private final BlockingQueue<Long> toFree = new ArrayBlockingQueue<>(64);
    private final Object unsafe;
    private final Method allocate;
    private final Method free;
    private final long library;

    private NativeLeaks(String path) throws Exception {
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = field.get(null);
        allocate = unsafe.getClass().getMethod("allocateMemory", long.class);
        free = unsafe.getClass().getMethod("freeMemory", long.class);
        library = Plugin.open(path);
    }

    public static void main(String[] args) throws Exception {
        NativeLeaks leaks = new NativeLeaks(args[0]);
        Thread freer = Cpu.start("freer", leaks::freeTraffic);
        long rounds = Long.parseLong(args[1]);
        for (int round = 0; round < rounds; round++) {
            leaks.throughUnsafe();
            leaks.throughBuffer();
            leaks.throughInflater();
            leaks.throughJni();
            leaks.traffic();
        }
        leaks.toFree.put(0L);
        freer.join();
        Cpu.report("leaked", rounds * BLOCK);
        Cpu.report("traffic", rounds * BLOCK * TRAFFIC_PER_ROUND);
        Cpu.sink = leaks.retained.size();
    }

    void throughUnsafe() throws Exception {
        allocate.invoke(unsafe, BLOCK);
    }

    void throughBuffer() {
        retained.add(ByteBuffer.allocateDirect(BLOCK));
    }

    void throughInflater() {
        retained.add(new Inflater());
    }

    void throughJni() {
        Plugin.call(library, "keep_calloc", BLOCK);
    }

    void traffic() throws Exception {
        for (int i = 0; i < TRAFFIC_PER_ROUND; i++) {
            toFree.put((Long) allocate.invoke(unsafe, BLOCK));
        }
    }

    void freeTraffic() throws Exception {
        for (long address; (address = toFree.take()) != 0; ) {
            free.invoke(unsafe, address);
        }
    }
}
