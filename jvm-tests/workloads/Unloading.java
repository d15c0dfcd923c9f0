import java.lang.management.ManagementFactory;

/**
 * Runs hot classes in throw-away loaders, and pauses half-way and at the end.
 * Arguments: rounds, each ending in a GC; classes in a round; microseconds in a class.
 */
public final class Unloading {
    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        int classes = Integer.parseInt(args[1]);
        long nanos = Long.parseLong(args[2]) * 1000;
        for (int round = 1; round <= rounds; round++) {
            for (int i = 0; i < classes; i++) {
                Throwaway.run("Hot" + round + "_" + i, "hot", nanos);
            }
            System.gc();
            if (round == rounds / 2 || round == rounds) {
                Cpu.pause("paused");
            }
        }
        Cpu.report("unloaded", ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
