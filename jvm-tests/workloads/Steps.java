/**
 * Runs the steps that follow the first argument, which is a native library. Each step is {@code name=number}.
 * {@code burn}, {@code burn_in_thread}, {@code spin} and {@code sleep} take milliseconds, and only the first two count
 * towards the total. {@code park} starts that many idle threads, and {@code pause} waits for the test. Any other name is a
 * function of the library, whose result is reported.
 */
public final class Steps {
    private static volatile long burned;

    public static void main(String[] args) throws Exception {
        long library = Plugin.open(args[0]);
        Cpu.burn(1);
        for (int i = 1; i < args.length; i++) {
            String[] step = args[i].split("=");
            run(library, step[0], step.length > 1 ? Long.parseLong(step[1]) : 0);
        }
        Cpu.report("total", burned);
    }

    private static void run(long library, String name, long number) throws Exception {
        switch (name) {
            case "burn":
                burned += Cpu.burn(number * Cpu.MILLISECOND);
                break;
            case "spin":
                Cpu.repeat(number * Cpu.MILLISECOND, () -> Cpu.sink = Cpu.spin(500_000));
                break;
            case "burn_in_thread":
                Cpu.start("busy", () -> run(library, "burn", number)).join();
                break;
            case "sleep":
                Thread.sleep(number);
                break;
            case "park":
                for (int i = 0; i < number; i++) {
                    Cpu.start("idle", () -> Thread.sleep(Long.MAX_VALUE));
                }
                break;
            case "pause":
                Cpu.pause("paused");
                break;
            default:
                Cpu.report(name, Plugin.call(library, name, number));
        }
    }
}
