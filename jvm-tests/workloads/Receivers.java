import java.nio.CharBuffer;

/** Makes virtual calls on three classes, then interface calls on three others, each for the argument's ms. */
public final class Receivers {
    private static final Number[] NUMBERS = {1, 2L, (short) 3, 4};
    private static final CharSequence[] TEXTS = {"a", new StringBuilder(), CharBuffer.allocate(1), "b"};

    public static void main(String[] args) throws Exception {
        Cpu.repeat(Cpu.millis(args[0]), Receivers::callVirtual);
        Cpu.repeat(Cpu.millis(args[0]), Receivers::callInterface);
    }

    static void callVirtual() {
        long sum = 0;
        for (int i = 0; i < 50_000; i++) {
            sum += NUMBERS[i & 3].intValue();
        }
        Cpu.sink = sum;
    }

    static void callInterface() {
        long sum = 0;
        for (int i = 0; i < 50_000; i++) {
            sum += TEXTS[i & 3].length();
        }
        Cpu.sink = sum;
    }
}
