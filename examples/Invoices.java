import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.regex.Pattern;

/** Totals a number of invoices, more slowly than it should. docs/guide.md finds the problem and fixes it. */
public class Invoices {
    private static final String CODE_FORMAT = "(SKU|REF|LOT)-[0-9]{4}(-[A-Z]{2})?";
    private static final Pattern CODE = Pattern.compile(CODE_FORMAT);

    public static void main(String[] args) {
        int count = args.length > 0 ? Integer.parseInt(args[0]) : 30_000;
        Random random = new Random(1);
        BigDecimal sum = BigDecimal.ZERO;
        for (int i = 0; i < count; i++) {
            sum = sum.add(total(readCodes(random)));
        }
        System.out.println(count + " invoices come to " + sum);
    }

    static List<String> readCodes(Random random) {
        List<String> codes = new ArrayList<>();
        for (int i = 0; i < 100; i++) {
            codes.add("SKU-" + random.nextInt(10_000));
        }
        return codes;
    }

    static BigDecimal total(List<String> codes) {
        BigDecimal total = BigDecimal.ZERO;
        for (String code : codes) {
            if (isValid(code)) {
                total = total.add(BigDecimal.valueOf(Integer.parseInt(code.substring(4)), 2));
            }
        }
        return total;
    }

    static boolean isValid(String code) {
        return code.matches(CODE_FORMAT);
    }
}
