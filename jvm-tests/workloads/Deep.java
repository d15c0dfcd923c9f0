/** Computes as many frames deep as the argument says, and then near the top of the stack. */
public final class Deep {
    private static final long TURN = 300 * Cpu.MILLISECOND;

    public static void main(String[] args) {
        descend(Integer.parseInt(args[0]));
        shallow();
    }

    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
        } else {
            bottom();
        }
    }

    static void bottom() {
        Cpu.burn(TURN);
    }

    static void shallow() {
        Cpu.burn(TURN / 3);
    }
}
