import java.lang.management.ManagementFactory;
import java.util.function.LongUnaryOperator;

/** Runs copies of {@link Payload}, some long enough to be compiled, and has them unloaded at once. */
public final class SoakUnloading extends ClassLoader {
    public static void main(String[] args) throws Exception {
        byte[] code = Payload.classFile();
        Soak.repeat(() -> {
            long digest = 0;
            for (int copy = 1; copy <= 60; copy++) {
                digest = runCopy(code, digest, copy % 10 == 0 ? 20_000 : 100);
                if (copy % 20 == 0) {
                    System.gc();
                }
            }
            return digest;
        });
        // The ZGC of JDK 11 unloads nothing, and turns this flag off.
        boolean mustUnload = ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class)
                .getVMOption("ClassUnloading").getValue().equals("true");
        if (mustUnload && ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount() == 0) {
            throw new IllegalStateException("no class was unloaded");
        }
    }

    private static long runCopy(byte[] code, long digest, int calls) throws ReflectiveOperationException {
        Class<?> copy = new SoakUnloading().defineClass(null, code, 0, code.length);
        LongUnaryOperator payload = (LongUnaryOperator) copy.getConstructor().newInstance();
        for (int i = 0; i < calls; i++) {
            digest = payload.applyAsLong(digest + i);
        }
        return digest;
    }
}
