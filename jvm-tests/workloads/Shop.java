import java.util.ArrayList;
import java.util.List;

/** One thread computes, one allocates and one sleeps, until standard input is closed. */
public final class Shop {
    static final List<Shop> KEPT = new ArrayList<>();
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 123_456; i++) {
            KEPT.add(new Shop());
        }
        Cpu.start("cashier-with-a-long-name\u001b[2J", Shop::checkout);
        Cpu.start("stocker", Shop::restock);
        Cpu.pause("ready");
    }

    static void checkout() {
        Cpu.burn(Long.MAX_VALUE);
    }

    static void restock() throws InterruptedException {
        while (true) {
            sink = new long[20_000];
            Thread.sleep(2);
        }
    }
}
