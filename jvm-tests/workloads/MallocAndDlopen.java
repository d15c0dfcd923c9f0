/** Keeps fresh threads inside the allocator (first library) and the dynamic linker (second library). */
public final class MallocAndDlopen {
    private static final long TURN = 20 * Cpu.MILLISECOND;

    public static void main(String[] args) throws Exception {
        Plugin.call(Plugin.open(System.getenv("LD_PRELOAD")), "start_watching", 0);
        long hazards = Plugin.open(args[0]);
        Cpu.Step reload = () -> Plugin.close(Plugin.open(args[1]));
        for (int round = 0; round < 20; round++) {
            Thread allocating = Cpu.start("malloc", () -> Plugin.call(hazards, "churn_heap", TURN));
            Thread loading = Cpu.start("dlopen", () -> Cpu.repeat(TURN, reload));
            allocating.join();
            loading.join();
        }
    }
}
