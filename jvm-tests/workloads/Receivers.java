import java.nio.CharBuffer;

/** Makes virtual calls on three classes, then interface calls on three others, each for the argument's ms. */
public final class Receivers {
    private static final Number[] NUMBERS = new Number[1 << 18];
    private static final CharSequence[] TEXTS = {"a", new StringBuilder(), CharBuffer.allocate(1), "b"};

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < NUMBERS.length; i++) {
            Number[] choices = {1000, 1000L, (short) 1000};
            NUMBERS[i] = choices[i % 3];
        }
        Cpu.repeat(Cpu.millis(args[0]), Receivers::callVirtual);
        Cpu.repeat(Cpu.millis(args[0]), Receivers::callInterface);
    }

    /** A vtable stub is only three instructions. It gets many samples because its load of the class misses the cache. */
    static void callVirtual() {
        long sum = 0;
        for (int i = 0; i < 50_000; i++) {
            sum += NUMBERS[(i * 40_503) & (NUMBERS.length - 1)].intValue();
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
