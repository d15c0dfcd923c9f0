/** Spends time in a trivial getter, and has a method compiled again right after each of several deoptimisations. */
public class Recompiled {
    static volatile long sink;
    private int value = 3;

    int getValue() {
        return value;
    }

    static int phased(int phase, int x) {
        if (phase == 1) return x + 1;
        if (phase == 2) return x * 3;
        if (phase == 3) return x ^ 7;
        if (phase == 4) return x - 9;
        return x;
    }

    public static void main(String[] args) {
        for (int phase = 0; phase < 5; phase++) {
            for (int i = 0; i < 50_000; i++) sink += phased(phase, i);
        }
        Recompiled self = new Recompiled();
        int sum = 0;
        for (int i = 0; i < 300_000_000; i++) sum += self.getValue();
        sink += sum;
    }
}
