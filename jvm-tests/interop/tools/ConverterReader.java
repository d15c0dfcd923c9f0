import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Usage: ConverterReader FOLDER [FLAG...]. Prints the {@link Counts} in the collapsed stacks that jfrconv makes. */
public class ConverterReader {
    /** jfrconv leaves line breaks in names, so only a count ends a stack. */
    private static final Pattern STACK = Pattern.compile("(.*?) (\\d+)\n", Pattern.DOTALL);

    public static void main(String[] args) throws Exception {
        Counts counts = new Counts(args[0]);
        Path output = counts.recording.resolveSibling("jfrconv.collapsed");
        List<String> arguments = new ArrayList<>(Arrays.asList(args).subList(1, args.length));
        arguments.addAll(List.of("--threads", counts.recording.toString(), output.toString()));
        one.convert.Main.main(arguments.toArray(new String[0]));

        Matcher stack = STACK.matcher(new String(Files.readAllBytes(output), StandardCharsets.UTF_8));
        while (stack.find()) {
            String frames = stack.group(1);
            counts.add(
                    Long.parseLong(stack.group(2)),
                    frames.contains("." + counts.hotMethod),
                    frames.startsWith("[" + counts.hotThread + " tid="));
        }
        System.out.println(counts);
    }
}
