/** The shortest life of a JVM. */
public class Hello {
    public static void main(String[] args) {
        System.out.println("Hello");
    }
}
