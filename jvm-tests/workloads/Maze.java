import java.util.Random;

/** Computes under a stack that never repeats, for each argument's milliseconds, with a pause after each. */
public final class Maze {
    private static final Random TURNS = new Random(1);

    public static void main(String[] args) throws Exception {
        long total = 0;
        for (String millis : args) {
            total += Cpu.repeat(Cpu.millis(millis), () -> left(200));
            Cpu.pause("paused");
        }
        Cpu.report("total", total);
    }

    static long left(int depth) {
        if (depth == 0) {
            return Cpu.sink = Cpu.spin(30_000);
        }
        return TURNS.nextBoolean() ? left(depth - 1) : right(depth - 1);
    }

    static long right(int depth) {
        return depth == 0 || TURNS.nextBoolean() ? left(depth) : right(depth - 1);
    }
}
