/** Allocates 96 MB of boxes and 288 MB of arrays. */
public final class Boxing {
    private static volatile Object sink;

    public static void main(String[] args) {
        for (int i = 0; i < 6_000_000; i++) {
            box(1000 + i);
            array();
        }
    }

    static void box(int number) {
        sink = number; // box
    }

    static void array() {
        sink = new byte[32]; // array
    }
}
