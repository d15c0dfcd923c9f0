/** Loads and unloads two libraries in turn, which tend to get the same address, while a third stays. */
public final class LibraryChurn {
    private static final long TURN = 8 * Cpu.MILLISECOND;

    public static void main(String[] args) {
        long staying = Plugin.open(args[0]);
        for (int round = 0; round < 40; round++) {
            first(args[1]);
            second(args[2]);
            stay(staying);
        }
    }

    static void first(String path) {
        visit(path);
    }

    static void second(String path) {
        visit(path);
    }

    static void stay(long library) {
        Plugin.call(library, "public_work", TURN);
    }

    private static void visit(String path) {
        long library = Plugin.open(path);
        Plugin.call(library, "public_work", TURN);
        Plugin.close(library);
    }
}
